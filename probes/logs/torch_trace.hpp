#pragma once

#include "models/training_trace.hpp"

// Traces of PyTorch's profiler. They are read as a stream, and only the GPU's events are kept.
namespace collcast {

constexpr std::size_t max_torch_kernels = 20'000'000;

bool is_torch_trace_text(std::string_view text);
/// Also true of a folder that holds one.
bool is_torch_trace_file(const std::string& path);

TrainingTrace parse_torch_trace(std::string_view text, const std::string& source);
/// A file, gzipped or not, or a folder with one for each rank. The result is the lowest rank's, and
/// the others show how long it waited for them.
TrainingTrace read_torch_traces(const std::string& path);

}  // namespace collcast
