#include "probes/profiler/steering/controls.hpp"

#include <sstream>

#include "collectives/libraries/implementation.hpp"

namespace collcast::profiler {
namespace {

std::array<int, 3> release_in(const std::string& version) {
  std::array<int, 3> release{};
  std::istringstream text(
      version.substr(std::min(version.size(), version.find_first_of("0123456789"))));
  char dot = 0;
  text >> release[0] >> dot >> release[1] >> dot >> release[2];
  return release;
}

/// MPICH numbers a variable's values in the order in which its description lists them.
std::optional<int> value_described_as(const ProgramMpi& mpi, int index, std::string_view own) {
  std::string description(1 << 13, '\0');
  int length = static_cast<int>(description.size());
  int no_name = 0;
  std::array<Word, 5> ignored{};
  mpi.function("T_cvar_get_info")(index, static_cast<char*>(nullptr), &no_name, &ignored[0],
                                  &ignored[1], &ignored[2], description.data(), &length,
                                  &ignored[3], &ignored[4]);
  // Each is "NAME - meaning", and MPICH 4.0 puts nothing between one meaning and the next name.
  std::size_t dash = 0;
  for (int value = 0; (dash = description.find(" - ", dash + 1)) != std::string::npos; ++value) {
    if (trim(std::string_view(description).substr(0, dash)).ends_with(own)) return value;
  }
  return std::nullopt;
}

}  // namespace

Controls::Controls(const ProgramMpi& mpi, const Plan& plan) : mpi_(mpi) {
  const std::string version = mpi.version();
  for (const Implementation::Control& control :
       implementation_of(recognise_library(version)).nonblocking_controls()) {
    const bool is_needed = std::ranges::any_of(plan.rules, [&](const PlanRule& rule) {
      return rule.call == PlannedCall{control.collective, PlannedCall::Form::nonblocking} &&
             rule.choices[0].algorithm == control.ours;
    });
    if (!is_needed || release_in(version) < control.since) continue;
    if (!is_open_) {
      // Open MPI takes the level that is asked for here as that of the whole library.
      int level = 0;
      mpi.function("Query_thread")(&level);
      is_open_ = mpi.function("T_init_thread")(level, &level) == 0;
    }
    int index = 0;
    if (!is_open_ ||
        mpi.function("T_cvar_get_index")(std::string(control.variable).c_str(), &index) != 0)
      continue;
    const std::optional<int> value =
        control.number ? control.number : value_described_as(mpi, index, control.own);
    Setting setting{.value = value.value_or(0)};
    int count = 0;
    int present = 0;
    if (value &&
        mpi.function("T_cvar_handle_alloc")(index, static_cast<void*>(nullptr), &setting.variable,
                                            &count) == 0 &&
        count == 1 && read_(setting.variable, &present) == 0 &&
        write_(setting.variable, &present) == 0)
      settings_[&require_algorithm(control.collective, control.ours)] = setting;
  }
}

const Controls::Setting* Controls::setting_for(const Choice& choice) const {
  const auto found = settings_.find(choice.entry);
  return found == settings_.end() ? nullptr : &found->second;
}

Controls::Setting Controls::apply(const Setting& setting) const {
  Setting before{setting.variable};
  read_(setting.variable, &before.value);
  write_(setting.variable, &setting.value);
  return before;
}

void Controls::close() const {
  if (is_open_) mpi_.function("T_finalize")();
}

}  // namespace collcast::profiler
