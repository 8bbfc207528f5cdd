#include "fit/refinement/adjustments.hpp"

#include <Eigen/Cholesky>
#include <cmath>

#include "fit/gpu/gpu_adjustments.hpp"

namespace collcast {
namespace {

/// Factors are set at 64 B, 512 B, ... 1 GiB, and interpolated between.
constexpr int knots = 9;
constexpr int first_knot_log2 = 6;
constexpr int knot_step_log2 = 3;
using KnotVector = Eigen::Matrix<double, knots, 1>;
using KnotMatrix = Eigen::Matrix<double, knots, knots>;

constexpr Bytes knot_bytes(int knot) {
  return Bytes{1} << (first_knot_log2 + knot_step_log2 * knot);
}

double factor_at(const KnotVector& logs, Bytes bytes) {
  const double position =
      std::clamp((std::log2(static_cast<double>(bytes) + 1e-9) - first_knot_log2) / knot_step_log2,
                 0.0, knots - 1.0);
  const int below = std::min(static_cast<int>(position), knots - 2);
  return std::exp(std::lerp(logs(below), logs(below + 1), position - below));
}

/// Cuts the curve at the knots, and scales both ends of every piece.
void reshape(Curve& curve, const KnotVector& logs) {
  if (curve.empty() || logs.isZero(0)) return;
  std::vector<Bytes> starts;
  starts.reserve(curve.segments.size() + knots);
  for (const Segment& segment : curve.segments) starts.push_back(segment.from_bytes);
  for (int knot = 0; knot < knots; ++knot) starts.push_back(knot_bytes(knot));
  std::ranges::sort(starts);
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
  std::vector<Segment> pieces;
  for (std::size_t index = 0; index < starts.size(); ++index) {
    const Bytes begin = starts[index];
    const Bytes end = index + 1 < starts.size() ? starts[index + 1] : 2 * begin;
    const Segment& line = segment_for(curve.segments, begin);
    const double begin_us = line.at(begin) * factor_at(logs, begin);
    const double slope_us =
        (line.at(end) * factor_at(logs, end) - begin_us) / static_cast<double>(end - begin);
    pieces.push_back({begin, begin_us - slope_us * static_cast<double>(begin), slope_us});
  }
  curve.segments = std::move(pieces);
}

/// The links whose rate is only taken to be that of one pair of ranks, and so must follow it.
std::vector<Curve*> links_that_follow(Machine& machine, std::size_t level) {
  std::vector<Curve*> curves;
  if (machine.levels[level].name != inter_node) return curves;
  if (machine.provenance.is_assumed(Parameter{Parameter::Kind::node_link}.name()))
    curves.push_back(&machine.node.link);
  if (machine.provenance.is_assumed(Parameter{Parameter::Kind::network_link}.name()))
    curves.push_back(&machine.network.link);
  return curves;
}

}  // namespace

Adjustments::Adjustments(const Machine& machine, const std::set<Parameter>& in_use, Model model) {
  for (std::size_t level = 0; level < machine.levels.size(); ++level) {
    if (!in_use.contains({Parameter::Kind::one_way, machine.levels[level].name})) continue;
    model == Model::sendrecv ? add_sendrecv_level(machine, level)
                             : add_classic_level(machine, model, level);
  }
  // The models share these, so only the most detailed one sets them.
  if (model != Model::sendrecv) return;
  add_node_and_network(machine, in_use);
  for (GpuAdjustment& adjustment : gpu_adjustments(machine, in_use)) {
    add_scalar({}, adjustment.deviation, std::move(adjustment.apply));
    groups_.back().parameter = adjustment.parameter;
  }
}

Machine Adjustments::adjusted(Machine machine, std::span<const double> settings) const {
  for (const Group& group : groups_)
    group.apply(machine, settings.subspan(group.first, group.mean_effect.size()));
  return machine;
}

Machine Adjustments::nudged(Machine machine, std::size_t setting, double step) const {
  const Group& group = *std::prev(std::ranges::upper_bound(groups_, setting, {}, &Group::first));
  std::vector<double> steps(group.mean_effect.size());
  steps[setting - group.first] = step;
  group.apply(machine, steps);
  return machine;
}

void Adjustments::add_scalar(const Parameter& parameter, double deviation,
                             std::function<void(Machine&, double)> apply) {
  groups_.push_back(
      {parameter.name(),
       count_++,
       {deviation},
       [deviation, apply = std::move(apply)](Machine& machine, std::span<const double> settings) {
         apply(machine, std::exp(deviation * settings[0]));
       }});
}

/// The prior is a Gaussian process in log size: one shared factor, and one that drifts with size.
void Adjustments::add_smooth(const Parameter& parameter, double overall, double by_size,
                             Curves curves) {
  constexpr double drift_in_knots = 2;
  const KnotMatrix covariance = KnotMatrix::NullaryExpr([&](Eigen::Index row, Eigen::Index column) {
    return overall * overall +
           by_size * by_size *
               std::exp(-static_cast<double>(std::abs(row - column)) / drift_in_knots);
  });
  const KnotMatrix root = covariance.llt().matrixL();
  const KnotVector mean_effect = root.colwise().mean();
  groups_.push_back(
      {parameter.name(),
       count_,
       {mean_effect.begin(), mean_effect.end()},
       [root, curves = std::move(curves)](Machine& machine, std::span<const double> settings) {
         const KnotVector logs = root * Eigen::Map<const KnotVector>(settings.data());
         for (Curve* const curve : curves(machine)) reshape(*curve, logs);
       }});
  count_ += knots;
}

void Adjustments::add_sendrecv_level(const Machine& machine, std::size_t level) {
  using enum Parameter::Kind;
  const auto add = [&](Parameter::Kind kind, double overall, double by_size,
                       const std::vector<Curve SendRecv::*>& members) {
    const Parameter parameter{kind, machine.levels[level].name};
    const double trust = machine.provenance.is_assumed(parameter.name()) ? 1 : 0.25;
    add_smooth(parameter, trust * overall, trust * by_size, [=](Machine& adjusted) {
      SendRecv& all = adjusted.levels[level].sendrecv.value();
      std::vector<Curve*> curves = members.empty() ? all.all() : std::vector<Curve*>();
      for (const auto member : members) curves.push_back(&(all.*member));
      if (members.empty())
        std::ranges::copy(links_that_follow(adjusted, level), std::back_inserter(curves));
      return curves;
    });
  };
  add(one_way, 1.2, 0.6, {});
  add(two_way, 0.3, 0.3, {&SendRecv::two_way, &SendRecv::swap});
  add(two_way, 0.15, 0.2, {&SendRecv::swap});
  add(send, 0.5, 0.3, {&SendRecv::send});
  add(receive, 0.5, 0.3, {&SendRecv::receive});
  add(gap, 0.4, 0.4, {&SendRecv::send_gap, &SendRecv::receive_gap});
  add(gap, 0.2, 0.2, {&SendRecv::send_gap});
}

void Adjustments::add_classic_level(const Machine& machine, Model model, std::size_t level) {
  const Parameter name{Parameter::Kind::one_way, machine.levels[level].name};
  if (model == Model::alpha_beta) {
    add_scalar(name, 1, [=](Machine& adjusted, double factor) {
      adjusted.levels[level].alpha_beta = adjusted.levels[level].alpha_beta.scaled(factor, 1);
    });
    add_scalar(name, 1, [=](Machine& adjusted, double factor) {
      adjusted.levels[level].alpha_beta = adjusted.levels[level].alpha_beta.scaled(1, factor);
    });
    return;
  }
  const auto add = [&](const std::function<void(LogGpSegment&, double)>& apply) {
    add_scalar(name, 1, [=](Machine& adjusted, double factor) {
      for (LogGpSegment& segment : adjusted.levels[level].loggp) apply(segment, factor);
    });
  };
  add([](LogGpSegment& segment, double factor) {
    segment.latency_us *= segment.latency_us > 0 ? factor : 1;
  });
  add([](LogGpSegment& segment, double factor) { segment.overhead_us *= factor; });
  add([](LogGpSegment& segment, double factor) { segment.gap_us *= factor; });
  add([](LogGpSegment& segment, double factor) {
    segment.latency_us *= segment.latency_us > 0 ? 1 : factor;
    segment.gap_per_byte_us *= factor;
    segment.overhead_per_byte_us *= factor;
  });
}

void Adjustments::add_node_and_network(const Machine& machine, const std::set<Parameter>& in_use) {
  using enum Parameter::Kind;
  const auto is_free = [&](const Parameter& parameter) {
    return in_use.contains(parameter) && !machine.provenance.is_given(parameter.name());
  };
  const auto add = [&](const Parameter& parameter, double overall, double by_size,
                       const Curves& curves) {
    const double trust = machine.provenance.is_assumed(parameter.name()) ? 1 : 0.4;
    if (is_free(parameter)) add_smooth(parameter, trust * overall, trust * by_size, curves);
  };
  add({reduction}, 0.8, 0.6, [](Machine& adjusted) {
    std::vector<Curve*> curves;
    curves.reserve(adjusted.node.reductions.size());
    for (ReductionCost& cost : adjusted.node.reductions) curves.push_back(&cost.time);
    return curves;
  });
  add({copy}, 0.8, 0.8, [](Machine& adjusted) { return std::vector{&adjusted.node.copy}; });
  if (!machine.node.first_touch.empty())
    add({first_touch}, 0.8, 0.8,
        [](Machine& adjusted) { return std::vector{&adjusted.node.first_touch}; });
  add({node_link}, 0.5, 0.3, [](Machine& adjusted) { return std::vector{&adjusted.node.link}; });
  add({node_memory}, 0.8, 0.5,
      [](Machine& adjusted) { return std::vector{&adjusted.node.memory}; });
  add({network_link}, 0.5, 0.2,
      [](Machine& adjusted) { return std::vector{&adjusted.network.link}; });
  add_scalar({call}, 1, [](Machine& adjusted, double factor) { adjusted.node.call_us *= factor; });
  if (is_free({hop}))
    add_scalar({hop}, 1,
               [](Machine& adjusted, double factor) { adjusted.network.hop_us *= factor; });
  if (machine.in_network && in_use.contains({in_network})) add_switches(*machine.in_network);
}

void Adjustments::add_switches(const InNetwork& device) {
  constexpr double deviation = 1;
  // The pace is the slowest of several limits. Where they tie, only turning them all gains
  // anything.
  add_scalar({Parameter::Kind::in_network}, 4 * deviation, [](Machine& adjusted, double factor) {
    InNetwork& switches = adjusted.in_network.value();
    for (double* const time_us :
         {&switches.level_us, &switches.input_us, &switches.link_per_byte_us})
      *time_us *= factor;
    for (ReductionEngine& engine : switches.engines) {
      for (double* const time_us :
           {&engine.host_us, &engine.interval_us, &engine.reduce_per_byte_us})
        *time_us *= factor;
    }
  });
  for (const auto member :
       {&InNetwork::level_us, &InNetwork::input_us, &InNetwork::link_per_byte_us}) {
    add_scalar({Parameter::Kind::in_network}, deviation, [=](Machine& adjusted, double factor) {
      adjusted.in_network.value().*member *= factor;
    });
  }
  for (std::size_t engine = 0; engine < device.engines.size(); ++engine) {
    for (const auto member : {&ReductionEngine::host_us, &ReductionEngine::interval_us,
                              &ReductionEngine::reduce_per_byte_us}) {
      add_scalar({Parameter::Kind::in_network}, deviation, [=](Machine& adjusted, double factor) {
        adjusted.in_network.value().engines[engine].*member *= factor;
      });
    }
  }
}

}  // namespace collcast
