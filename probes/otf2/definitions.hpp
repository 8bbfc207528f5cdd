#pragma once

#include <otf2/otf2.h>

#include <map>
#include <string>
#include <vector>

namespace collcast::otf2 {

/// What an archive says once, for all its ranks.
struct Definitions {
  struct Group {
    OTF2_GroupType type = OTF2_GROUP_TYPE_UNKNOWN;
    bool has_world_ranks = false;  ///< Events name its members by their ranks in the world.
    std::vector<std::int64_t> members;
  };

  std::uint64_t ticks_per_s = 1;
  std::map<OTF2_StringRef, std::string> strings;
  std::map<OTF2_RegionRef, OTF2_StringRef> region_names;
  std::map<OTF2_SystemTreeNodeRef, OTF2_StringRef> node_names;
  std::map<OTF2_LocationGroupRef, OTF2_SystemTreeNodeRef> process_nodes;
  std::map<OTF2_LocationRef, OTF2_LocationGroupRef> location_processes;
  std::map<OTF2_GroupRef, Group> groups;  ///< MPI's only.
  std::map<OTF2_CommRef, OTF2_GroupRef> communicator_groups;
  std::vector<OTF2_LocationRef> rank_locations;

  /// Null for an intercommunicator, or one that is not defined.
  [[nodiscard]] const Group* group_of(OTF2_CommRef communicator) const;
  [[nodiscard]] std::string host_of(OTF2_LocationRef location);
};

/// False if they cannot be read.
bool read_definitions(OTF2_Reader* reader, Definitions& definitions);

}  // namespace collcast::otf2
