#include "collectives/libraries/implementation.hpp"
#include "collectives/libraries/picks.hpp"

namespace collcast::nccl {
namespace {

class Nccl : public Implementation {
 public:
  Nccl() : Implementation({{Family::nccl, 230}, "NCCL"}) {}

  [[nodiscard]] std::vector<Naming> names() const override {
    using enum Collective;
    // clang-format off
    return {
      {allreduce, "ring", "ring"},
      {allreduce, "double_binary_tree", "tree"},
      {reduce, "pipeline", "ring"},
      {bcast, "pipeline", "ring"},
      {allgather, "ring", "ring"},
      {reduce_scatter, "ring", "ring"},
    };
    // clang-format on
  }

  [[nodiscard]] Environment forcing_environment(const Problem& problem,
                                                const Choice& choice) const override {
    const LibraryName* const own = own_name(problem, choice);
    if (own == nullptr) return {};
    Environment settings = {{"NCCL_ALGO", own->name}};
    if (choice.protocol) settings["NCCL_PROTO"] = name_of(*choice.protocol);
    return settings;
  }

  [[nodiscard]] Environment eager_limit_environment(const Library& /*library*/, Path /*path*/,
                                                    Bytes /*limit*/) const override {
    return {};
  }

  [[nodiscard]] Environment fast_transport_environment(const Library& /*library*/) const override {
    return {{"NCCL_NET", "IB"}};
  }

  [[nodiscard]] std::optional<TableFormat> table_format(const Library& /*library*/) const override {
    return TableFormat::nccl;
  }
};

}  // namespace

const Implementation& implementation() {
  static const Nccl library;
  return library;
}

}  // namespace collcast::nccl
