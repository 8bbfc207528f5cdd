#pragma once

#include <functional>
#include <set>
#include <span>

#include "models/machine.hpp"
#include "models/parameter.hpp"

namespace collcast {

/// The ways in which a fit may adjust a machine. Each adjustment multiplies physical parameters by
/// a positive factor, constant or smooth in size. Settings are scaled so that their prior is a
/// standard normal, and 0 leaves the machine as it was.
class Adjustments {
 public:
  /// Only what is `in_use` gets an adjustment, and a level's one-way time stands for all of that
  /// level. What the user gave stays as it is.
  Adjustments(const Machine& machine, const std::set<Parameter>& in_use, Model model);

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] Machine adjusted(Machine machine, std::span<const double> settings) const;
  /// A machine that is adjusted already, with one setting a little higher. Each only multiplies.
  [[nodiscard]] Machine nudged(Machine machine, std::size_t setting, double step) const;

  struct Group {
    std::string parameter;  ///< As `Provenances` name it.
    std::size_t first = 0;
    std::vector<double>
        mean_effect;  ///< Of each of its settings on the logarithm of the parameter.
    std::function<void(Machine&, std::span<const double>)> apply;
  };
  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }

 private:
  using Curves = std::function<std::vector<Curve*>(Machine&)>;

  void add_scalar(const Parameter& parameter, double deviation,
                  std::function<void(Machine&, double factor)> apply);
  void add_smooth(const Parameter& parameter, double overall, double by_size, Curves curves);
  void add_sendrecv_level(const Machine& machine, std::size_t level);
  void add_classic_level(const Machine& machine, Model model, std::size_t level);
  void add_node_and_network(const Machine& machine, const std::set<Parameter>& in_use);
  void add_switches(const InNetwork& device);

  std::vector<Group> groups_;
  std::size_t count_ = 0;
};

}  // namespace collcast
