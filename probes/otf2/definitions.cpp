#include "probes/otf2/definitions.hpp"

#include <memory>

namespace collcast::otf2 {
namespace {

Definitions& known(void* definitions) { return *static_cast<Definitions*>(definitions); }

OTF2_CallbackCode take_group(void* data, OTF2_GroupRef self, OTF2_StringRef /*name*/,
                             OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
                             std::uint32_t count, const std::uint64_t* members) {
  if (paradigm != OTF2_PARADIGM_MPI) return OTF2_CALLBACK_SUCCESS;
  if (type == OTF2_GROUP_TYPE_COMM_LOCATIONS) {
    known(data).rank_locations.assign(members, members + count);
  } else {
    known(data).groups[self] = {
        type, (flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS) != 0, {members, members + count}};
  }
  return OTF2_CALLBACK_SUCCESS;
}

/// Keeps a definition's second field under its first.
template <auto Table>
constexpr auto take_pair = [](void* data, auto self, auto value, auto...) {
  (known(data).*Table)[self] = value;
  return OTF2_CALLBACK_SUCCESS;
};

}  // namespace

const Definitions::Group* Definitions::group_of(OTF2_CommRef communicator) const {
  const auto named = communicator_groups.find(communicator);
  const auto group = named == communicator_groups.end() ? groups.end() : groups.find(named->second);
  return group == groups.end() ? nullptr : &group->second;
}

std::string Definitions::host_of(OTF2_LocationRef location) {
  return strings[node_names[process_nodes[location_processes[location]]]];
}

bool read_definitions(OTF2_Reader* reader, Definitions& definitions) {
  const std::unique_ptr<OTF2_GlobalDefReaderCallbacks,
                        decltype(&OTF2_GlobalDefReaderCallbacks_Delete)>
      owner(OTF2_GlobalDefReaderCallbacks_New(), OTF2_GlobalDefReaderCallbacks_Delete);
  OTF2_GlobalDefReaderCallbacks* const calls = owner.get();
  OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(
      calls, [](void* data, std::uint64_t ticks_per_s, auto...) {
        known(data).ticks_per_s = std::max<std::uint64_t>(1, ticks_per_s);
        return OTF2_CALLBACK_SUCCESS;
      });
  OTF2_GlobalDefReaderCallbacks_SetStringCallback(calls, take_pair<&Definitions::strings>);
  OTF2_GlobalDefReaderCallbacks_SetRegionCallback(calls, take_pair<&Definitions::region_names>);
  OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback(calls,
                                                          take_pair<&Definitions::node_names>);
  OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(
      calls, [](void* data, auto self, auto /*name*/, auto /*type*/, auto node, auto...) {
        known(data).process_nodes[self] = node;
        return OTF2_CALLBACK_SUCCESS;
      });
  OTF2_GlobalDefReaderCallbacks_SetLocationCallback(
      calls,
      [](void* data, auto self, auto /*name*/, auto /*type*/, auto /*events*/, auto process) {
        known(data).location_processes[self] = process;
        return OTF2_CALLBACK_SUCCESS;
      });
  OTF2_GlobalDefReaderCallbacks_SetGroupCallback(calls, take_group);
  OTF2_GlobalDefReaderCallbacks_SetCommCallback(
      calls, [](void* data, auto self, auto /*name*/, auto group, auto...) {
        known(data).communicator_groups[self] = group;
        return OTF2_CALLBACK_SUCCESS;
      });
  OTF2_GlobalDefReader* const source = OTF2_Reader_GetGlobalDefReader(reader);
  std::uint64_t count = 0;
  return source != nullptr &&
         OTF2_Reader_RegisterGlobalDefCallbacks(reader, source, calls, &definitions) ==
             OTF2_SUCCESS &&
         OTF2_Reader_ReadAllGlobalDefinitions(reader, source, &count) == OTF2_SUCCESS;
}

}  // namespace collcast::otf2
