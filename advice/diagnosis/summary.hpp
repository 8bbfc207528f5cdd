#pragma once

#include "advice/diagnosis/causes.hpp"

namespace collcast::diagnosis {

/// Such as `allreduce on 64 ranks, 2 KiB to 8 KiB`.
std::string describe_stretch(const Stretch& stretch);

/// The opening line for debug lines with no timings.
std::string describe_untimed(const Measurement& job, const Diagnosis& result);

std::vector<std::string> summarise(const Diagnosis& result, const Scene& scene);

}  // namespace collcast::diagnosis
