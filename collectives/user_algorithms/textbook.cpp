#include "collectives/user_algorithms/textbook.hpp"

#include <cmath>

#include "collectives/timing/timing.hpp"

namespace collcast {

std::optional<TextbookCost> textbook_cost(const Schedule& schedule) {
  if (schedule.switches > 0) return std::nullopt;
  // On a machine where one of the three costs 1 and the others nothing, the time is its count.
  const auto count = [&](double alpha, double beta, double gamma) -> std::optional<double> {
    Physics machine{.levels = {{.name = inter_node, .alpha_beta = Curve::line(alpha, beta)}}};
    machine.node.reductions = {{.time = Curve::line(0, gamma)}};
    const std::optional<Timing> timing = evaluate(machine, Model::alpha_beta, schedule);
    return timing ? std::optional(std::round(timing->slowest_us)) : std::nullopt;
  };
  const std::optional<double> steps = count(1, 0, 0);
  const std::optional<double> sent = count(0, 1, 0);
  const std::optional<double> reduced = count(0, 0, 1);
  if (!steps || !sent || !reduced) return std::nullopt;
  return TextbookCost{*steps, *sent, *reduced};
}

}  // namespace collcast
