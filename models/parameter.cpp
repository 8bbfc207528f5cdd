#include "models/parameter.hpp"

#include <array>

namespace collcast {
namespace {

/// In the order of `Parameter::Kind`.
constexpr auto parameter_spellings = std::to_array<std::string_view>(
    {".one_way", ".two_way", ".send", ".receive", ".gap", ".eager_limit", ".bandwidth", "node.link",
     "node.memory", "node.reduction", "node.copy", "node.first_touch", "node.call", "node.compute",
     "network.link", "network.hop", "in_network"});

}  // namespace

std::string Parameter::name() const {
  return level + std::string(parameter_spellings.at(static_cast<std::size_t>(kind)));
}

Parameter Parameter::named(std::string_view name) {
  for (std::size_t index = 0; index < parameter_spellings.size(); ++index) {
    const std::string_view ending = parameter_spellings.at(index);
    if (ending.starts_with('.') ? name.ends_with(ending) : name == ending)
      return {static_cast<Kind>(index), std::string(name.substr(0, name.size() - ending.size()))};
  }
  return {Kind::one_way, std::string(name)};
}

}  // namespace collcast
