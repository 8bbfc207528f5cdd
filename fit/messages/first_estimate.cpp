#include "fit/messages/first_estimate.hpp"

#include <fmt/format.h>

#include <set>

#include "fit/messages/rates.hpp"
#include "models/cost.hpp"
#include "models/files/json.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

// Deviations of the logarithm of a parameter.
constexpr double measured_deviation = 0.03;
constexpr double derived_deviation = 0.3;
constexpr double borrowed_deviation = 0.7;

constexpr std::size_t least_sizes = 3;

/// `below` up to and including `limit`, and `above` beyond it.
Curve spliced(const Curve& below, const Curve& above, std::optional<Bytes> limit) {
  if (!limit || *limit >= max_bytes) return below;
  Curve curve;
  std::ranges::copy_if(below.segments, std::back_inserter(curve.segments),
                       [&](const Segment& each) { return each.from_bytes <= *limit; });
  curve.segments.push_back(segment_for(above.segments, *limit + 1));
  curve.segments.back().from_bytes = *limit + 1;
  std::ranges::copy_if(above.segments, std::back_inserter(curve.segments),
                       [&](const Segment& each) { return each.from_bytes > *limit + 1; });
  return curve;
}

/// The last few sizes are too noisy to show the slope beyond them. Two messages at once cost
/// between one and two, unless the `largest` size itself says otherwise.
Curve with_plausible_tail(const Curve& exchange, const Curve& one_way, Bytes largest) {
  const double ratio = exchange.at(largest) / one_way.at(largest);
  const double alone_us = one_way.segments.back().per_byte_us;
  const double fitted_us = exchange.segments.back().per_byte_us;
  const double slope_us =
      std::clamp(fitted_us, std::min(1.0, ratio) * alone_us, std::max(2.0, ratio) * alone_us);
  if (slope_us == fitted_us) return exchange;
  const double fixed_us = exchange.at(largest) - static_cast<double>(largest) * slope_us;
  return spliced(exchange, Curve::line(fixed_us, slope_us), largest);
}

/// An eager message holds a rank for a share of its time, and a rendezvous message for all of it.
Curve assumed_hold(const Curve& one_way, double share, std::optional<Bytes> limit) {
  return spliced(one_way.scaled(share, share), one_way, limit);
}

/// The size before the largest step up, among those where libraries switch to rendezvous.
std::optional<Bytes> guess_eager_limit(const std::vector<Point>& points) {
  std::optional<Bytes> limit;
  double largest_step = 1.15;
  for (std::size_t index = 2; index < points.size(); ++index) {
    const Point& before = points[index - 1];
    if (points[index].bytes < 2 * kibibyte || before.bytes > 256 * kibibyte) continue;
    const double slope =
        (before.time_us - points[0].time_us) / static_cast<double>(before.bytes - points[0].bytes);
    const double step =
        points[index].time_us /
        (before.time_us +
         std::max(0.0, slope) * static_cast<double>(points[index].bytes - before.bytes));
    if (step > largest_step) std::tie(largest_step, limit) = std::pair(step, before.bytes);
  }
  return limit;
}

void require_storable(const std::set<std::string>& level_names) {
  if (level_names.size() > max_levels)
    throw Error(fmt::format("the files name more levels than the limit of {}", max_levels));
  std::set<std::string> as_stored;
  for (const std::string& name : level_names) {
    if (!as_stored.insert(to_text(Json(name), -1)).second)
      throw Error(
          "level " + name +
          " differs from another only in letters that are not UTF-8; save the file as UTF-8");
  }
}

class Estimator {
 public:
  Estimator(const std::vector<Measurement>& rows, const FitOptions& options,
            std::vector<std::string>& warnings)
      : rows_(rows),
        options_(options),
        base_(options.base),
        warnings_(warnings),
        from_base_("not measured, so taken from the preset " + base_.name) {
    if (!base_.has(Model::sendrecv))
      throw Error("the base machine needs a sendrecv model; use a preset or a fitted machine");
    machine_ = {{.node = base_.node, .network = base_.network, .in_network = base_.in_network}};
    for (const auto& [name, provenance] : base_.provenance) {
      const bool is_structure = name.starts_with("node.") || name.starts_with("network.");
      if (name.starts_with("in_network") || name.starts_with("gpu.") ||
          (is_structure && provenance.origin == Origin::given))
        machine_.provenance[name] = provenance;
    }
  }

  Machine run() {
    std::set<std::string> names = {intra_socket, inter_node};
    for (const Measurement& row : rows_) {
      if (!row.collective() && !row.level.empty()) names.insert(row.level);
    }
    machine_.node.sockets = options_.sockets.value_or(
        std::max(base_.node.sockets, names.contains(inter_socket) ? 2 : 1));
    if (options_.cores_per_socket) machine_.node.cores_per_socket = options_.cores_per_socket;
    if (machine_.node.sockets > 1) names.insert(inter_socket);
    require_storable(names);
    for (const std::string& name : names) add_level(name);
    fit_local_work();
    fit_shared_resources();
    return std::move(machine_);
  }

 private:
  void record(const std::string& parameter, Origin origin, const std::string& source,
              double deviation) {
    machine_.provenance[parameter] = {origin, source, deviation};
  }
  [[nodiscard]] bool is_given(const std::string& parameter) const {
    const Provenance* const provenance = machine_.provenance.of(parameter);
    return provenance != nullptr && provenance->origin == Origin::given;
  }
  void record_measured(const std::string& parameter, Kind kind) {
    record(parameter, Origin::fitted, kind_name(kind) + " timings", measured_deviation);
  }
  /// Rows that were only implied by others are less sure.
  void record_timed(const std::string& parameter, Kind kind, const std::string& level) {
    const auto first = std::ranges::find_if(
        rows_, [&](const Measurement& row) { return row.is(kind) && row.level == level; });
    const std::optional<Probe> source =
        first == rows_.end() ? std::nullopt : find_named<Probe>(first->algorithm);
    if (!source) return record_measured(parameter, kind);
    record(parameter, Origin::fitted, "implied by " + name_of(*source) + " timings",
           derived_deviation);
  }

  void add_level(const std::string& name) {
    const Level& model = base_.levels[base_.level_or_nearest(name)];
    Level& level = machine_.levels.emplace_back(model);
    level.name = name;
    level.cores.reset();
    if (const auto cores = options_.cores_of_level.find(name);
        cores != options_.cores_of_level.end()) {
      level.cores = cores->second;
    } else if (!is_standard_level(name)) {
      warnings_.push_back(
          fmt::format("collectives will not use the timings of level {0}, since it is not known "
                      "which cores it joins; give --cores {0}=N if it is N adjacent ones",
                      name));
    }
    SendRecv curves = model.sendrecv.value();
    std::vector<Point> one_way = one_way_points(name);
    if (one_way.size() >= least_sizes) {
      fit_level(level, curves, one_way);
    } else if (one_way.empty()) {
      record(name, Origin::assumed, from_base_, borrowed_deviation);
    } else {
      const double factor = one_way[0].time_us / curves.one_way.at(one_way[0].bytes);
      for (Curve* const curve : curves.all()) *curve = curve->scaled(factor, factor);
      record(name, Origin::assumed, from_base_ + ", scaled to the one size measured",
             borrowed_deviation);
    }
    level.sendrecv = curves;
    const bool one_line = options_.segments == 1;
    if (one_line && one_way.size() < least_sizes) {
      one_way.clear();
      for (Bytes bytes = 1; bytes <= 4 * mebibyte; bytes *= 2)
        one_way.push_back({bytes, curves.one_way.at(bytes)});
    }
    derive_classic_models(level, one_line ? fit_curve(one_way, {1}) : curves.one_way, one_line);
  }

  /// Netgauge's console gives one latency and then only gaps, which LogGP adds up to a one-way
  /// time.
  [[nodiscard]] std::vector<Point> one_way_points(const std::string& name) const {
    std::vector<Point> points = points_of(rows_, Collective::pingpong, name);
    std::vector<Point> gaps = points_of(rows_, Probe::gap, name);
    if (points.empty() || points.size() >= least_sizes || gaps.size() < least_sizes) return points;
    const double latency_us = points[0].time_us - fit_curve(gaps).at(points[0].bytes);
    for (Point& gap : gaps) gap.time_us += std::max(0.0, latency_us);
    gaps.insert(gaps.end(), points.begin(), points.end());
    return median_by_size(gaps);
  }

  void fit_level(Level& level, SendRecv& curves, const std::vector<Point>& one_way) {
    const std::string prefix = level.name + ".";
    const double held_share = curves.send.at(1) / curves.one_way.at(1);
    const double base_per_byte_us = curves.one_way.segments.back().per_byte_us;
    find_eager_limit(level, one_way);
    const CurveOptions cuts = curve_options(machine_, level, options_.segments);
    curves.one_way = fit_curve(one_way, cuts);
    record_timed(prefix + "one_way", Collective::pingpong, level.name);
    const Segment last = curves.one_way.segments.back();
    if (last.per_byte_us == 0 && one_way.back().bytes < max_bytes) {
      const Bytes largest = one_way.back().bytes;
      curves.one_way.segments.push_back(
          {largest + 1, last.fixed_us - static_cast<double>(largest) * base_per_byte_us,
           base_per_byte_us});
      record(prefix + "bandwidth", Origin::assumed,
             "no size that was measured shows it, so it is taken from the preset " + base_.name,
             borrowed_deviation);
    }

    // A curve that stops short of the ping-pong's sizes is continued by its stand-in.
    const auto fit_or = [&](Curve& curve, Probe probe, const std::string& part,
                            const Curve& stand_in, const std::string& how) {
      const std::vector<Point> points = points_of(rows_, probe, level.name);
      if (points.size() < least_sizes) {
        curve = stand_in;
        if (!part.empty()) record(prefix + part, Origin::assumed, how, derived_deviation);
        return;
      }
      curve = fit_curve(points, cuts);
      if (4 * points.back().bytes < one_way.back().bytes)
        curve = spliced(curve, stand_in, points.back().bytes);
      else if (probe == Probe::exchange || probe == Probe::swap)
        curve = with_plausible_tail(curve, curves.one_way, points.back().bytes);
      if (!part.empty()) record_timed(prefix + part, probe, level.name);
    };
    const Curve hold = assumed_hold(curves.one_way, held_share, level.eager_limit_bytes);
    const std::string as_in_base = "the same share of the one-way time as in " + base_.name;
    fit_or(curves.send, Probe::send_overhead, "send", hold, as_in_base);
    fit_or(curves.receive, Probe::receive_overhead, "receive", hold, as_in_base);
    fit_or(curves.two_way, Probe::exchange, "two_way", curves.one_way, "equal to the one-way time");
    fit_or(curves.swap, Probe::swap, "", curves.two_way, "");
    curves.swap = spliced(curves.two_way, curves.swap, level.eager_limit_bytes);
    double best_per_byte_us = curves.one_way.at(max_bytes) / max_bytes;
    for (const Point& point : one_way)
      best_per_byte_us =
          std::min(best_per_byte_us, point.time_us / static_cast<double>(point.bytes));
    fit_or(curves.send_gap, Probe::gap, "gap", Curve::line(curves.send.at(1), best_per_byte_us),
           "the send overhead, plus the bytes at the best ping-pong rate");
    curves.receive_gap = curves.send_gap;
    curves.fresh_one_way = fit_fresh_data(level, Probe::fresh_pingpong, curves.one_way);
    curves.fresh_two_way = fit_fresh_data(level, Probe::fresh_exchange, curves.two_way);
  }

  /// An eager message is copied by its sender in any case, so only longer ones cost more.
  [[nodiscard]] Curve fit_fresh_data(const Level& level, Probe probe,
                                     const Curve& unchanged) const {
    std::vector<Point> points = points_of(rows_, probe, level.name);
    if (points.size() < least_sizes) return {};
    // A difference that is lost in the noise must not rule a fit of relative errors.
    for (Point& point : points)
      point.time_us = std::max(point.time_us, measured_deviation * unchanged.at(point.bytes));
    return spliced(Curve::line(0, 0), fit_curve(points), points.front().bytes - 1);
  }

  void find_eager_limit(Level& level, const std::vector<Point>& one_way) {
    const std::string parameter = level.name + ".eager_limit";
    const std::vector<Point> measured = points_of(rows_, Probe::eager_limit, level.name);
    if (!measured.empty()) {
      level.eager_limit_bytes = measured[measured.size() / 2].bytes;
      if (level.eager_limit_bytes >= one_way.back().bytes) level.eager_limit_bytes.reset();
      record(parameter, Origin::fitted, "bisection with a late receive", 0);
    } else if (const std::optional<Bytes> guess = guess_eager_limit(one_way)) {
      level.eager_limit_bytes = guess;
      record(parameter, Origin::assumed, "at the largest step in the ping-pong", 0);
    } else {
      record(parameter, Origin::assumed, from_base_, 0);
    }
  }

  void fit_local_work() {
    std::map<std::pair<Datatype, Op>, std::vector<Point>> reductions;
    for (const Measurement& row : rows_) {
      if (row.is(Probe::local_reduce))
        reductions[{row.datatype.value_or(Datatype::float64), row.op}].push_back(
            {row.bytes, row.time_us});
    }
    Node& node = machine_.node;
    for (const char* parameter : {"node.reduction", "node.copy", "node.call"})
      record(parameter, Origin::assumed, from_base_, borrowed_deviation);
    if (!reductions.empty()) {
      node.reductions.clear();
      record_measured("node.reduction", Probe::local_reduce);
    }
    for (const auto& [key, points] : reductions)
      node.reductions.push_back({key.first, key.second, fit_curve(median_by_size(points))});
    if (const std::vector<Point> copies = points_of(rows_, Probe::local_copy, "");
        !copies.empty()) {
      node.copy = fit_curve(copies);
      record_measured("node.copy", Probe::local_copy);
    }
    std::vector<double> calls_us;
    for (const Point& point : points_of(rows_, Probe::call_overhead, ""))
      calls_us.push_back(point.time_us);
    if (!calls_us.empty()) {
      node.call_us = median(calls_us);
      record_measured("node.call", Probe::call_overhead);
    }
    if (const std::vector<Point> touches = points_of(rows_, Probe::first_touch, "");
        !touches.empty()) {
      node.first_touch = fit_curve(touches);
      record_measured("node.first_touch", Probe::first_touch);
    } else if (!node.first_touch.segments.empty() && !is_given("node.first_touch")) {
      record("node.first_touch", Origin::assumed, from_base_, borrowed_deviation);
    }
  }

  /// With k pairs at once, the max-rate model gives each transfer 1/k of the resource.
  [[nodiscard]] std::optional<Curve> rate_of_pairs(bool between_nodes) const {
    std::vector<Point> shares;
    for (const Measurement& row : rows_) {
      const Rank sharing = messages_sharing(row);
      // Within a node a ring's ranks both send and receive, so its cores are the limit.
      if (sharing < 2 || (row.level == inter_node) != between_nodes ||
          (row.is(Probe::ring_shift) && !between_nodes))
        continue;
      const Rank nics = between_nodes ? machine_.node.nics : 1;
      shares.push_back({row.bytes, row.time_us / static_cast<double>(ceil_div(sharing, nics))});
    }
    if (shares.size() < least_sizes) return std::nullopt;
    return Curve::line(0, fit_curve(median_by_size(shares)).at(max_bytes) / max_bytes);
  }

  void fit_shared_resources() {
    const Curve& gap =
        machine_.levels[machine_.level_or_nearest(inter_node)].sendrecv.value().send_gap;
    const Curve at_pair_rate = Curve::line(0, gap.at(max_bytes) / max_bytes);
    const std::string as_one_pair = "as fast as one pair of ranks can stream";
    const auto set = [&](Curve& curve, const std::string& parameter,
                         const std::optional<Curve>& measured, const Curve& stand_in,
                         const std::string& how) {
      if (is_given(parameter)) return;
      curve = measured.value_or(stand_in);
      measured ? record_measured(parameter, Probe::pairs)
               : record(parameter, Origin::assumed, how, borrowed_deviation);
    };
    set(machine_.node.link, "node.link", rate_of_pairs(true), at_pair_rate, as_one_pair);
    const std::optional<Curve> whole_node = rate_of_pairs(false);
    if (whole_node) machine_.node.cores_per_memory.reset();
    set(machine_.node.memory, "node.memory", whole_node, base_.node.memory, from_base_);
    if (machine_.network.shape == NetworkShape::flat) return;
    if (machine_.network.has_links())
      set(machine_.network.link, "network.link", std::nullopt, at_pair_rate, as_one_pair);
    if (!is_given("network.hop"))
      record("network.hop", Origin::assumed, from_base_, borrowed_deviation);
  }

  const std::vector<Measurement>& rows_;
  const FitOptions& options_;
  const Machine& base_;
  std::vector<std::string>& warnings_;
  std::string from_base_;
  Machine machine_;
};

}  // namespace

std::vector<Point> points_of(const std::vector<Measurement>& rows, Kind kind,
                             const std::string& level) {
  std::vector<Point> points;
  for (const Measurement& row : rows) {
    if (row.is(kind) && row.level == level) points.push_back({row.bytes, row.time_us});
  }
  return median_by_size(points);
}

CurveOptions curve_options(const Machine& machine, const Level& level,
                           std::optional<int> segments) {
  const bool is_known =
      level.eager_limit_bytes && !machine.provenance.is_assumed(level.name + ".eager_limit");
  return {segments,
          is_known ? std::optional(level.eager_limit_bytes.value_or(0) + 1) : std::nullopt};
}

void assume_eager_limit(Machine& machine, std::size_t level, Bytes limit_bytes) {
  Level& costs = machine.levels[level];
  SendRecv& curves = costs.sendrecv.value();
  costs.eager_limit_bytes = limit_bytes;
  for (const auto& [curve, part] :
       {std::pair(&curves.send, ".send"), {&curves.receive, ".receive"}}) {
    if (machine.provenance.is_assumed(costs.name + part))
      *curve = assumed_hold(curves.one_way, curve->at(1) / curves.one_way.at(1), limit_bytes);
  }
}

void derive_classic_models(Level& level, const Curve& one_way, bool one_line) {
  const SendRecv& curves = level.sendrecv.value();
  const auto held_us = [&](Bytes bytes) {
    return (curves.send.at(bytes) + curves.receive.at(bytes)) / 2;
  };
  const double overhead_us = std::min(held_us(1), curves.one_way.at(1) / 2);
  level.alpha_beta = one_way;
  level.loggp.clear();
  for (std::size_t index = 0; index < one_way.segments.size(); ++index) {
    const Segment& line = one_way.segments[index];
    const Bytes first = std::max<Bytes>(1, line.from_bytes);
    const Bytes end =
        index + 1 < one_way.segments.size() ? one_way.segments[index + 1].from_bytes : 4 * first;
    const Bytes middle =
        one_line ? 1
                 : std::llround(std::sqrt(static_cast<double>(first) * static_cast<double>(end)));
    const auto further = static_cast<double>(middle - 1);
    const double slope_us = std::max(0.0, line.per_byte_us);
    const bool is_eager = !level.eager_limit_bytes || middle <= *level.eager_limit_bytes;
    level.loggp.push_back(
        {.from_bytes = line.from_bytes,
         .latency_us = line.at(middle) - further * slope_us - 2 * overhead_us,
         .overhead_us = overhead_us,
         .gap_us = std::max(0.0, curves.send_gap.at(middle) - further * slope_us),
         .gap_per_byte_us = slope_us,
         .overhead_per_byte_us =
             is_eager && further > 0
                 ? std::clamp((held_us(middle) - overhead_us) / further, 0.0, slope_us)
                 : 0});
  }
}

Machine first_estimate(const std::vector<Measurement>& rows, const FitOptions& options,
                       std::vector<std::string>& warnings) {
  return Estimator(rows, options, warnings).run();
}

}  // namespace collcast
