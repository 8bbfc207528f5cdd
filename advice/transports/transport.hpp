#pragma once

#include <string>
#include <vector>

#include "collectives/schedule/schedule.hpp"
#include "models/machine.hpp"

namespace collcast {

enum class Provider : std::uint8_t { rxm, psm3, ucx };

template <>
struct Vocabulary<Provider> {
  static constexpr std::string_view what = "provider";
  static constexpr auto spellings = std::to_array<Spelling<Provider>>(
      {{Provider::rxm, "rxm"}, {Provider::psm3, "psm3"}, {Provider::ucx, "ucx"}});
};

/// `max_qp` of Google Cloud's H4D machines; other adapters differ.
constexpr std::int64_t h4d_queue_pair_limit = 899'000;

struct ConnectionFacts {
  Rank nodes = 1;
  Rank ranks_per_node = 1;
  std::int64_t limit = h4d_queue_pair_limit;  ///< Queue pairs on one node.
  std::optional<std::int64_t> observed;       ///< On the busiest node, in a real run.
  bool rxm_ran_out = false;
  bool set_up_dominates = false;

  /// If every rank talks to every other.
  [[nodiscard]] std::int64_t worst_case() const {
    return std::int64_t{ranks_per_node} * ranks_per_node * (nodes - 1);
  }
};

struct ProviderAdvice {
  Provider provider = Provider::rxm;
  std::string reason;
};

/// RxM, which is faster, unless its queue pairs may not fit or take too long to set up.
ProviderAdvice choose_provider(const ConnectionFacts& facts);

/// The limit on ranks × ranks per node for `queue_pairs_of`.
constexpr std::int64_t max_counted_pairs = std::int64_t{1} << 25;

/// The distinct pairs of a rank on `node` and a peer elsewhere, over all the schedules.
std::int64_t queue_pairs_of(const std::vector<Schedule>& schedules, Rank node);

/// Where the lines of the eager and the rendezvous protocol between nodes cross, if they were
/// measured and do.
std::optional<Bytes> suggested_eager_limit(const Machine& machine);

std::vector<std::pair<std::string, std::string>> provider_settings(
    Provider provider, const ConnectionFacts& facts, std::optional<Bytes> eager_limit);

}  // namespace collcast
