#include "probes/mpi/forcing.hpp"

#include <cstdlib>
#include <cstring>
#include <limits>
#include <map>
#include <set>

#include "collectives/algorithms/catalogue.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): the environment is set before any thread starts.
namespace collcast::probe {
namespace {

#ifdef OPEN_MPI
constexpr bool is_open_mpi = true;
#else
constexpr bool is_open_mpi = false;
#endif

std::string mpich_variable(Collective collective) {
  std::string name = name_of(collective);
  std::ranges::transform(name, name.begin(),
                         [](unsigned char letter) { return std::toupper(letter); });
  return "MPIR_CVAR_" + name + "_INTRA_ALGORITHM";
}

const LibraryName* name_for(const Case& call) {
  return require_algorithm(call.problem.collective, call.algorithm).name_in(call.problem.library);
}

/// One of Open MPI's control variables.
class Setting {
 public:
  explicit Setting(const std::string& name) {
    int index = 0;
    if (MPI_T_cvar_get_index(name.c_str(), &index) == MPI_SUCCESS)
      MPI_T_cvar_handle_alloc(index, nullptr, &handle_, &count_);
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() {
    if (exists()) MPI_T_cvar_handle_free(&handle_);
  }

  [[nodiscard]] bool exists() const { return handle_ != MPI_T_CVAR_HANDLE_NULL; }
  /// True for a flag that is on, or text that is not empty.
  [[nodiscard]] bool is_set() const {
    std::vector<char> value(count_ + sizeof(std::int64_t));
    return exists() && MPI_T_cvar_read(handle_, value.data()) == MPI_SUCCESS && value[0] != 0;
  }
  /// Returns the value before.
  int exchange(int value) {
    int before = 0;
    if (exists() && (MPI_T_cvar_read(handle_, &before) != MPI_SUCCESS ||
                     MPI_T_cvar_write(handle_, &value) != MPI_SUCCESS)) {
      throw Error("the MPI library refused to have an algorithm forced");
    }
    return before;
  }

 private:
  MPI_T_cvar_handle handle_ = MPI_T_CVAR_HANDLE_NULL;
  int count_ = 0;
};

std::string tuned_variable(Collective collective) {
  return "coll_tuned_" + name_of(collective) + "_algorithm";
}

}  // namespace

void prepare_forcing(const Options& options) {
  std::map<Collective, std::set<std::string>> wanted;
  for (const Case& call : options.cases) wanted[call.problem.collective].insert(call.algorithm);
  const auto is_default = [](const std::string& name) { return name == default_algorithm; };
  const bool lists_others =
      !options.collectives.empty() &&
      (options.algorithms.empty() || !std::ranges::all_of(options.algorithms, is_default));
  if (is_open_mpi &&
      (lists_others || !std::ranges::all_of(options.cases, is_default, &Case::algorithm))) {
    setenv("OMPI_MCA_coll_tuned_use_dynamic_rules", "1", 0);
  }
  for (const auto& [collective, names] : wanted) {
    const LibraryName* const own = require_algorithm(collective, *names.begin())
                                       .name_in({Family::mpich, std::numeric_limits<int>::max()});
    if (is_open_mpi || names.size() > 1 || own == nullptr) continue;
    setenv(mpich_variable(collective).c_str(), own->name.c_str(), 1);
    setenv("MPIR_CVAR_DEVICE_COLLECTIVES", "none", 1);
  }
}

bool can_force(const Case& call) {
  if (call.algorithm == default_algorithm) return true;
  const LibraryName* const own = name_for(call);
  if (own == nullptr) return false;
  if (is_open_mpi) {
    // In 4.1 a rules file beats a forced algorithm, which would then be mislabelled.
    return Setting(tuned_variable(call.problem.collective)).exists() &&
           Setting("coll_tuned_use_dynamic_rules").is_set() &&
           !Setting("coll_tuned_dynamic_rules_filename").is_set();
  }
  const char* const forced = std::getenv(mpich_variable(call.problem.collective).c_str());
  return call.problem.library.family == Family::mpich && forced != nullptr && own->name == forced;
}

Communicator with_forced_algorithm(const Communicator& ranks, const Case& call) {
  MPI_Comm copy = MPI_COMM_NULL;
  if (!is_open_mpi || call.algorithm == default_algorithm) {
    MPI_Comm_dup(ranks.handle(), &copy);
    return Communicator(copy);
  }
  // coll/tuned reads its settings when a communicator is made.
  const std::string prefix = tuned_variable(call.problem.collective);
  std::map<std::string, int> values = {
      {prefix, name_for(call)->number.value_or(0)},
      {prefix + "_segmentsize", mpi_count(call.problem.segment_bytes)}};
  if (call.problem.fanout)
    values[prefix + (call.algorithm == "knomial" ? "_knomial_radix" : "_chain_fanout")] =
        *call.problem.fanout;
  const auto swap_values = [&] {
    for (auto& [name, value] : values) value = Setting(name).exchange(value);
  };
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "ompi_comm_coll_preference", "tuned");
  swap_values();
  MPI_Comm_dup_with_info(ranks.handle(), info, &copy);
  swap_values();
  MPI_Info_free(&info);
  return Communicator(copy);
}

}  // namespace collcast::probe
// NOLINTEND(concurrency-mt-unsafe)
