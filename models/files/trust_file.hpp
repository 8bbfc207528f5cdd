#pragma once

#include "models/files/json.hpp"
#include "models/trust.hpp"

// The `trust` member of a machine file.
namespace collcast {

Trust read_trust(const Field& field);
Json trust_to_json(const Trust& trust);

}  // namespace collcast
