#pragma once

#include "collectives/libraries/openmpi/defaults.hpp"
#include "collectives/libraries/openmpi/table/rules.hpp"
#include "collectives/tables/format.hpp"

namespace collcast::openmpi {

// classic.cpp
/// Each collective's blocks, with the default filling every gap: the library would stretch a
/// neighbour over it.
std::map<Collective, std::vector<Block>> gapless_blocks(const SelectionTable& table);
RulesFile read_classic(std::string_view text, const RulesQuestion& question);

// json.cpp
RulesFile read_json(std::string_view text, const RulesQuestion& question);

// rules.cpp
/// The fan-out column of a rule.
int fanout_column(Collective collective, const Choice& choice);
/// A rule's limit on outstanding requests, which only Alltoall's linear_sync heeds; 0 is none.
int requests_column(Collective collective, const Choice& choice);
Choice with_request_limit(Collective collective, Choice choice, std::int64_t requests);
/// Adds what the library does with the rules that it has loaded.
void check_loaded_rules(RulesFile& file, const RulesQuestion& question);

// activation.cpp
/// The settings under which the library follows the table's rules, and changes no other call.
ExportedTable activation_for(const SelectionTable& table, const ExportOptions& options);

}  // namespace collcast::openmpi
