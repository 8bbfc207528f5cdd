#include "probes/mpi/collectives.hpp"

#include <cstring>
#include <deque>
#include <iostream>
#include <map>
#include <utility>

#include "collectives/algorithms/catalogue.hpp"
#include "probes/mpi/executor.hpp"
#include "probes/mpi/forcing.hpp"
#include "probes/mpi/library_call.hpp"
#include "probes/mpi/sampler.hpp"
#include "probes/mpi/starting_line.hpp"

namespace collcast::probe {
namespace {

std::vector<std::string> algorithms_of(Collective collective, const Options& options,
                                       const Library& library) {
  std::vector<std::string> names;
  for (const std::string& name : options.algorithms) {
    const Algorithm* const entry = options.collectives.size() == 1
                                       ? &require_algorithm(collective, name, library)
                                       : find_algorithm(collective, name, library);
    if (entry != nullptr) names.push_back(entry->is(Algorithm::composed) ? name : entry->name);
  }
  if (!options.algorithms.empty()) return names;
  const bool can_offload =
      !options.switch_address.empty() &&
      (collective == Collective::allreduce || collective == Collective::barrier);
  for (const Algorithm& entry : catalogue()) {
    const bool is_wanted =
        options.task == Options::Task::execute
            ? !entry.is(Algorithm::in_network) || can_offload
            : entry.name == default_algorithm || entry.name_in(library) != nullptr;
    if (entry.collective == collective && is_wanted) names.push_back(entry.name);
  }
  return names;
}

/// Sizes by factors of 4 or 8, up to what the budget allows on this network.
std::vector<Bytes> usual_sizes(const Communicator& ranks, const Options& options, double budget_s) {
  constexpr double calls_of_largest = 400;
  std::vector<Bytes> sizes;
  Workspace space;
  for (Bytes bytes = 8; bytes <= 4 * mebibyte; bytes *= (options.quick ? 8 : 4)) {
    const LibraryCall call({{.layout = {.ranks = ranks.size()}, .count = bytes / 8}}, ranks.rank(),
                           space);
    const auto once_us = [&] { return ranks.largest(time_us([&] { call.run(ranks); })); };
    if (!sizes.empty() && std::min(once_us(), once_us()) * calls_of_largest > budget_s * 1e6) break;
    sizes.push_back(bytes);
  }
  return sizes;
}

std::vector<Case> list_cases(const Communicator& ranks, const Options& options,
                             const Library& library, double budget_s) {
  std::vector<Case> cases;
  if (options.collectives.empty()) return cases;
  const std::vector<Bytes> sizes =
      options.sizes.empty() ? usual_sizes(ranks, options, budget_s) : options.sizes;
  for (const Collective collective : options.collectives) {
    for (const std::string& algorithm : algorithms_of(collective, options, library)) {
      for (const Bytes bytes : collective == Collective::barrier ? std::vector<Bytes>{0} : sizes) {
        Case& call = cases.emplace_back(Case{options.call, algorithm});
        call.problem.collective = collective;
        call.problem.set_bytes(bytes, options.datatype);
        // Without segments it is just the ring.
        if (algorithm == "segmented_ring" && call.problem.segment_bytes == 0)
          call.problem.segment_bytes = 8 * kibibyte;
      }
    }
  }
  return cases;
}

Measurement label_of(const Case& call) {
  const Problem& problem = call.problem;
  const Algorithm& entry = require_algorithm(problem.collective, call.algorithm);
  return {.kind = problem.collective,
          .bytes = problem.bytes(),
          .ranks = problem.ranks(),
          .ranks_per_node = problem.layout.ranks_per_node,
          .placement = problem.layout.placement,
          .algorithm = call.algorithm,
          .segment_bytes =
              entry.is(Algorithm::segments) ? std::optional(problem.segment_bytes) : std::nullopt,
          .fanout = entry.is(Algorithm::fans_out) ? problem.fanout : std::nullopt,
          .root = problem.root,
          .datatype = problem.datatype};
}

/// Times and checks calls on one set of ranks.
class CallTimer {
 public:
  CallTimer(const Communicator& ranks, const World& world, Output& output)
      : ranks_(ranks), world_(world), output_(output) {}

  void add_library_call(const Case& call) {
    if (!can_force(call)) {
      output_.warn("this launch cannot force " + name_of(call.problem.collective) +
                   " algorithms, so only the default was timed; " +
                   "unset any rules file, or with MPICH use `collcast tune`");
      return;
    }
    // What a fallback takes is already timed under its own name.
    if (call.algorithm != default_algorithm &&
        build_schedule(call.problem, call.algorithm).algorithm != call.algorithm)
      return;
    const auto key = std::tuple(call.problem.collective, call.algorithm, call.problem.segment_bytes,
                                call.problem.fanout);
    if (!forced_.contains(key)) forced_.emplace(key, with_forced_algorithm(ranks_, call));
    const LibraryCall& library = calls_.emplace_back(call.problem, ranks_.rank(), space_);
    add_trial(
        label_of(call), library, [&library, &forced = forced_.at(key)] { library.run(forced); },
        [&library] { return library.has_right_result(); },
        [call] { ready_forced_algorithm(call); });
  }

  void add_own_schedule(const Case& call, const std::string& switch_address) {
    const Schedule schedule = build_schedule(call.problem, call.algorithm);
    const LibraryCall& library = calls_.emplace_back(call.problem, ranks_.rank(), space_);
    Executor& executor = executors_.emplace_back(schedule, ranks_, space_, switch_address);
    Measurement label = label_of({schedule.problem, call.algorithm});
    if (!require_algorithm(call.problem.collective, call.algorithm).is(Algorithm::composed))
      label.algorithm = schedule.algorithm;
    label.library = "collcast over " + world_.library();
    add_trial(
        label, library, [&executor] { executor.run(); },
        [this, &library, &executor] {
          library.run(ranks_);
          return executor.matches_library();
        });
  }

  bool run(const SamplingPlan& plan) {
    sample(ranks_, trials_, plan, [&](const Measurement& row) { output_.add(row); });
    return ranks_.largest(all_right_ ? 0 : 1) == 0;
  }

 private:
  /// The first call of each trial is made on fresh data and checked.
  void add_trial(
      const Measurement& label, const LibraryCall& data, std::function<void()> call,
      std::function<bool()> is_right, std::function<void()> reload = [] {}) {
    trials_.push_back(
        {label, [this, label, &data, call = std::move(call), is_right = std::move(is_right),
                 reload = std::move(reload), checked = false](int repeats) mutable {
           if (!checked) data.prepare();
           double total_us = 0;
           for (int repeat = 0; repeat < repeats; ++repeat) {
             reload();
             total_us += start_.time_us(call);
           }
           if (std::exchange(checked, true)) return total_us / repeats;
           ranks_.synchronise();
           if (!is_right()) {
             all_right_ = false;
             std::cerr << "error: " + kind_name(label.kind) + " " + label.algorithm + " of " +
                              format_bytes(label.bytes) + " gave a wrong result on rank " +
                              std::to_string(ranks_.rank()) + "\n";
           }
           return total_us / repeats;
         }});
  }

  const Communicator& ranks_;
  const World& world_;
  Output& output_;
  StartingLine start_{ranks_};
  Workspace space_;
  std::map<std::tuple<Collective, std::string, Bytes, std::optional<int>>, Communicator> forced_;
  std::deque<LibraryCall> calls_;
  std::deque<Executor> executors_;
  std::vector<Trial> trials_;
  bool all_right_ = true;
};

bool probe_on(const Communicator& ranks, const World& world, const Options& options, int per_node,
              double budget_s, Output& output) {
  const Library library = recognise_library(world.library());
  std::vector<Case> cases;
  if (per_node == 0) cases = list_cases(ranks, options, library, budget_s);
  std::ranges::copy_if(options.cases, std::back_inserter(cases), [&](const Case& call) {
    return call.problem.ranks() == ranks.size() && call.ranks_per_node == per_node;
  });
  const Layout layout = world.layout_of(world.first_ranks(ranks.size(), per_node));
  CallTimer timer(ranks, world, output);
  for (Case& call : cases) {
    call.problem.library = library;
    call.problem.layout = layout;
    if (options.task == Options::Task::execute && options.call.layout.ranks_per_node > 1) {
      call.problem.layout = {ranks.size(),
                             std::min(options.call.layout.ranks_per_node, ranks.size())};
    }
    call.problem.check();
    if (require_algorithm(call.problem.collective, call.algorithm).objection_to(call.problem))
      continue;
    if (options.task == Options::Task::execute) {
      timer.add_own_schedule(call, options.switch_address);
    } else {
      timer.add_library_call(call);
    }
  }
  return timer.run({budget_s, options.least_samples.value_or(3), options.seed,
                    "collectives on " + std::to_string(ranks.size()) + " ranks"});
}

}  // namespace

bool probe_collectives(const World& world, const Options& options, double budget_s,
                       Output& output) {
  // Each is a count of ranks, and the most on a node.
  std::vector<std::pair<int, int>> groups;
  groups.reserve(options.ranks.size());
  for (const int count : options.ranks) groups.emplace_back(count, 0);
  if (groups.empty() && !options.collectives.empty()) groups = {{world.size(), 0}};
  for (const Case& call : options.cases) {
    const std::pair group(call.problem.ranks(), call.ranks_per_node);
    if (std::ranges::count(groups, group) == 0) groups.push_back(group);
  }
  bool all_right = true;
  for (const auto& [count, per_node] : groups) {
    if (count < 2) throw Error("cannot time a collective on fewer than 2 ranks");
    const Communicator ranks = Communicator::of(world.first_ranks(count, per_node));
    const double share_s = budget_s / static_cast<double>(groups.size());
    if (ranks) all_right = probe_on(ranks, world, options, per_node, share_s, output) && all_right;
    World::rest_until_all_arrive();
  }
  return all_right;
}

}  // namespace collcast::probe
