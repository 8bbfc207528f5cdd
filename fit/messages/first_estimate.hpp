#pragma once

#include "fit/fit.hpp"
#include "fit/messages/piecewise.hpp"

namespace collcast {

/// The machine that point-to-point and local timings give, with the base's values for the rest.
/// Every point-to-point row must name its level.
Machine first_estimate(const std::vector<Measurement>& rows, const FitOptions& options,
                       std::vector<std::string>& warnings);

/// The medians by size of the rows of one kind at one level.
std::vector<Point> points_of(const std::vector<Measurement>& rows, Kind kind,
                             const std::string& level);

/// How the curves of `level` are cut into segments.
CurveOptions curve_options(const Machine& machine, const Level& level, std::optional<int> segments);

/// Moves an assumed eager limit, and with it the assumed times for which sender and receiver are
/// held.
void assume_eager_limit(Machine& machine, std::size_t level, Bytes limit_bytes);

/// Derives α+nβ and LogGP from `one_way`, and from the level's Send/Recv overheads and gap.
void derive_classic_models(Level& level, const Curve& one_way, bool one_line);

}  // namespace collcast
