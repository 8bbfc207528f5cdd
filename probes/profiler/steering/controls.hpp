#pragma once

#include <map>

#include "collectives/plan/plan.hpp"
#include "probes/profiler/steering/channel.hpp"

namespace collcast::profiler {

/// The MPI library's own switches between the algorithms of its non-blocking collectives. It reads
/// them when a call starts.
class Controls {
 public:
  /// Finds those that the plan needs.
  Controls(const ProgramMpi& mpi, const Plan& plan);

  struct Setting {
    void* variable = nullptr;
    int value = 0;
  };
  /// Null if the library has none.
  [[nodiscard]] const Setting* setting_for(const Choice& choice) const;
  /// Returns the setting that undoes it.
  Setting apply(const Setting& setting) const;
  void close() const;

 private:
  const ProgramMpi& mpi_;
  ProgramMpi::Function read_ = mpi_.function("T_cvar_read");
  ProgramMpi::Function write_ = mpi_.function("T_cvar_write");
  bool is_open_ = false;
  std::map<const Algorithm*, Setting> settings_;
};

}  // namespace collcast::profiler
