#pragma once

#include <memory>

#include "models/files/json.hpp"

// The `gpu` of a machine file's node.
namespace collcast {

struct Gpu;

std::shared_ptr<const Gpu> read_gpu(const Field& field);
Json gpu_to_json(const Gpu& gpu);

}  // namespace collcast
