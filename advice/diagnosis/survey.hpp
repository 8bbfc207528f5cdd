#pragma once

#include "advice/diagnosis/diagnosis.hpp"

namespace collcast::diagnosis {

/// Judges the rows of `probe --survey`, and names the slow nodes, or those behind a slow uplink.
void judge_survey(const std::vector<Measurement>& rows, Diagnosis& result);

}  // namespace collcast::diagnosis
