#pragma once

#include "advice/diagnosis/causes.hpp"

namespace collcast::diagnosis {

/// Such as `allreduce on 64 ranks, 2 KiB to 8 KiB`.
std::string describe_stretch(const Stretch& stretch);

std::vector<std::string> summarise(const Diagnosis& result, const Scene& scene);

}  // namespace collcast::diagnosis
