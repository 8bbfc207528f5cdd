#pragma once

#include "models/anchors.hpp"
#include "models/files/json.hpp"

// The `trust.anchors` member of a machine file.
namespace collcast {

Anchors read_anchors(const Field& field);
Json anchors_to_json(const Anchors& anchors);

}  // namespace collcast
