#include "collectives/libraries/openmpi/defaults.hpp"

namespace collcast::openmpi {

bool han_serves(const Library& library, Collective collective) {
  constexpr int first_with_alltoall = 600;
  return library.version >=
             (collective == Collective::alltoall ? first_with_alltoall : first_with_han) &&
         collective != Collective::reduce_scatter && collective != Collective::pingpong;
}

std::pair<std::string, std::string> hand_over_setting(Collective collective) {
  // It takes only the component's number.
  return {"OMPI_MCA_coll_han_" + name_of(collective) + "_dynamic_global_communicator_module", "3"};
}

}  // namespace collcast::openmpi
