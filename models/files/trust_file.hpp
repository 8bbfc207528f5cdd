#pragma once

#include "models/evidence.hpp"
#include "models/files/json.hpp"

// The `trust` member of a machine file.
namespace collcast {

Provenances read_provenance(const Field& trust);
/// All but `Evidence::physics`, which is read like the machine's own.
Evidence read_evidence(const Field& trust);
Json trust_to_json(const Provenances& parameters, const Evidence& evidence);

/// Versions 1 and 2 listed what an unknown default runs at the top of the file. It becomes the
/// default's stand-ins.
void migrate_inferred_defaults(const Field& root, Evidence& evidence);

}  // namespace collcast
