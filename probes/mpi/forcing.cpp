#include "probes/mpi/forcing.hpp"

#include <cstdlib>
#include <map>
#include <set>

#include "collectives/libraries/implementation.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): the environment is set before any thread starts.
namespace collcast::probe {
namespace {

using Forcing = Implementation::Forcing;

Forcing forcing_of(const Library& library) { return implementation_of(library).forcing(); }

/// Empty for the default, and for an algorithm that the library lacks.
Environment settings_for(const Case& call) {
  return implementation_of(call.problem.library)
      .forcing_environment(call.problem, resolve_choice(call.problem, call.algorithm));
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

/// The control variables of coll/tuned that force the algorithm of `call`.
std::map<std::string, int> tuned_values(const Case& call) {
  constexpr std::string_view prefix = "OMPI_MCA_";
  std::map<std::string, int> values;
  for (const auto& [name, value] : settings_for(call)) {
    if (name.find("_algorithm") != std::string::npos)
      values[name.substr(prefix.size())] = mpi_count(std::stoll(value));
  }
  return values;
}

}  // namespace

void prepare_forcing(const Options& options) {
  const Library library = recognise_library(library_name());
  const auto is_default = [](const std::string& name) { return name == default_algorithm; };
  const bool lists_others =
      !options.collectives.empty() &&
      (options.algorithms.empty() || !std::ranges::all_of(options.algorithms, is_default));
  if (forcing_of(library) == Forcing::per_communicator &&
      (lists_others || !std::ranges::all_of(options.cases, is_default, &Case::algorithm))) {
    setenv("OMPI_MCA_coll_tuned_use_dynamic_rules", "1", 0);
  }
  if (forcing_of(library) != Forcing::per_launch) return;
  std::map<Collective, std::set<Environment>> wanted;
  for (Case call : options.cases) {
    call.problem.library = library;
    wanted[call.problem.collective].insert(settings_for(call));
  }
  for (const auto& [collective, choices] : wanted) {
    if (choices.size() > 1) continue;
    for (const auto& [name, value] : *choices.begin()) setenv(name.c_str(), value.c_str(), 1);
  }
}

bool can_force(const Case& call) {
  if (call.algorithm == default_algorithm) return true;
  const Environment settings = settings_for(call);
  if (settings.empty()) return false;
  if (forcing_of(call.problem.library) == Forcing::per_communicator) {
    // In 4.1 a rules file beats a forced algorithm, which would then be mislabelled.
    return std::ranges::all_of(tuned_values(call),
                               [](const auto& each) { return Setting(each.first).exists(); }) &&
           Setting("coll_tuned_use_dynamic_rules").is_set() &&
           !Setting("coll_tuned_dynamic_rules_filename").is_set();
  }
  return std::ranges::all_of(settings, [](const auto& setting) {
    const char* const value = std::getenv(setting.first.c_str());
    return value != nullptr && setting.second == value;
  });
}

Communicator with_forced_algorithm(const Communicator& ranks, const Case& call) {
  MPI_Comm copy = MPI_COMM_NULL;
  if (forcing_of(call.problem.library) != Forcing::per_communicator ||
      call.algorithm == default_algorithm) {
    MPI_Comm_dup(ranks.handle(), &copy);
    return Communicator(copy);
  }
  // coll/tuned reads its settings when a communicator is made.
  std::map<std::string, int> values = tuned_values(call);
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

void ready_forced_algorithm(const Case& call) {
  if (forcing_of(call.problem.library) != Forcing::per_communicator) return;
  // One radix serves every Bcast of the job, the default's and those within other collectives too.
  constexpr const char* name = "coll_tuned_bcast_algorithm_knomial_radix";
  static std::optional<int> replaced;
  const bool has_radix =
      call.problem.collective == Collective::bcast && call.algorithm == "knomial";
  if (has_radix) {
    const int before = Setting(name).exchange(tuned_values(call).at(name));
    if (!replaced) replaced = before;
  } else if (replaced) {
    Setting(name).exchange(*replaced);
    replaced.reset();
  }
}

std::vector<std::string> outranking_components() {
  std::vector<std::string> names;
  if (forcing_of(recognise_library(library_name())) != Forcing::per_communicator) return names;
  for (const std::string name : {"hcoll", "ucc"}) {
    if (Setting("coll_" + name + "_enable").is_set()) names.push_back(name);
  }
  return names;
}

}  // namespace collcast::probe
// NOLINTEND(concurrency-mt-unsafe)
