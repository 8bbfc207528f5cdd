#pragma once

#include <cmath>

#include "advice/applications/whatif.hpp"
#include "collectives/forecast/forecaster.hpp"

// What a scenario does to a machine, to one call, and to time that has no model.
namespace collcast {

Machine changed_by(const Scenario& scenario, Machine machine);

/// Throws if the scenario has a plan that would refuse this job.
void require_fitting_plan(const Scenario& scenario, Rank ranks, Rank nodes);

/// One way of running a call.
struct Way {
  Choice choice;
  Forecast forecast{.time_us = never_us};
};

/// The forecast of one call under each way of running it.
struct Ways {
  Way usual;
  /// What the scenario's table or plan names. With none, the default, unless another of the
  /// library's algorithms is all but sure to beat it and `searches` is set.
  Way host;
  Way offload;
  std::string obstacle;

  Ways(const Forecaster& forecaster, const Problem& problem, const Scenario& scenario,
       const Premises& granted, bool searches = true);

  [[nodiscard]] const Way& under(bool is_tuned, bool may_offload) const {
    const Way& on_host = is_tuned ? host : usual;
    return may_offload && offload.forecast.time_us < on_host.forecast.time_us ? offload : on_host;
  }
};

/// Factors on a time.
struct TimeRange {
  double least = 1;
  double most = 1;

  [[nodiscard]] double middle() const { return std::sqrt(least * most); }
};

/// All that a job's communication could become, from one machine and layout to another, if nothing
/// is known of its sizes or partners.
TimeRange range_of_change(const Forecaster& before, const Layout& old_layout,
                          const Forecaster& after, const Layout& new_layout);

}  // namespace collcast
