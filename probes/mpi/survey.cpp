#include "probes/mpi/survey.hpp"

#include <array>

#include "probes/mpi/sampler.hpp"

namespace collcast::probe {
namespace {

using NodePair = std::pair<int, int>;

/// The rounds of a tournament, in which no two nodes meet twice.
std::vector<std::vector<NodePair>> rounds_of_pairs(int nodes) {
  constexpr int most_rounds = 11;
  const int circle = nodes - 1 + nodes % 2;
  const int count = std::min(circle, most_rounds);
  std::vector<std::vector<NodePair>> rounds(static_cast<std::size_t>(count));
  for (int round = 0; round < count; ++round) {
    const int centre = static_cast<int>(std::int64_t{round} * circle / count);
    if (circle < nodes) rounds[round].emplace_back(centre, circle);
    for (int step = 1; 2 * step < circle; ++step)
      rounds[round].emplace_back((centre + step) % circle, (centre + circle - step) % circle);
  }
  return rounds;
}

class Survey {
 public:
  /// `nodes` has one rank of each.
  explicit Survey(const Communicator& nodes) : nodes_(nodes) {}

  /// Long enough to fill the first pair's links for about `time_us`.
  void choose_size(const NodePair& pair, double time_us) {
    constexpr std::size_t largest_bytes = 64 * mebibyte;
    while (message_.size() < largest_bytes && time_pairs({pair})[0] < time_us)
      message_.resize(2 * message_.size());
  }

  [[nodiscard]] Bytes bytes() const { return std::ssize(message_); }

  /// Of each pair's slower direction, at its best of a few tries.
  std::vector<double> time_pairs(const std::vector<NodePair>& pairs) {
    constexpr int tries = 3;
    std::vector<double> times_us(pairs.size());
    for (const bool is_back : {false, true}) {
      double best_us = 0;
      std::size_t own = pairs.size();
      for (int attempt = 0; attempt < tries; ++attempt) {
        nodes_.synchronise();
        for (std::size_t index = 0; index < pairs.size(); ++index) {
          const auto [from, to] =
              is_back ? NodePair(pairs[index].second, pairs[index].first) : pairs[index];
          if (nodes_.rank() == to) receive(from);
          if (nodes_.rank() != from) continue;
          const double sent_us = send(to);
          best_us = attempt == 0 ? sent_us : std::min(best_us, sent_us);
          own = index;
        }
      }
      if (own < pairs.size()) times_us[own] = std::max(times_us[own], best_us);
    }
    MPI_Allreduce(MPI_IN_PLACE, times_us.data(), mpi_count(std::ssize(times_us)), MPI_DOUBLE,
                  MPI_MAX, nodes_.handle());
    return times_us;
  }

 private:
  /// Until the receiver confirms it.
  double send(int to) {
    const double begin_us = now_us();
    MPI_Send(message_.data(), mpi_count(bytes()), MPI_BYTE, to, tag, nodes_.handle());
    MPI_Recv(nullptr, 0, MPI_BYTE, to, tag, nodes_.handle(), MPI_STATUS_IGNORE);
    return now_us() - begin_us;
  }

  void receive(int from) {
    MPI_Recv(message_.data(), mpi_count(bytes()), MPI_BYTE, from, tag, nodes_.handle(),
             MPI_STATUS_IGNORE);
    MPI_Send(nullptr, 0, MPI_BYTE, from, tag, nodes_.handle());
  }

  static constexpr int tag = 29;
  const Communicator& nodes_;
  std::vector<char> message_ = std::vector<char>(256 * kibibyte);
};

/// A name that several nodes share gets each one's number.
std::vector<std::string> host_names(const Communicator& nodes) {
  using Name = std::array<char, MPI_MAX_PROCESSOR_NAME + 1>;
  Name own{};
  int length = 0;
  MPI_Get_processor_name(own.data(), &length);
  std::vector<Name> all(static_cast<std::size_t>(nodes.size()));
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, nodes.handle());
  std::map<Name, int> counts;
  for (const Name& name : all) ++counts[name];
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Name& name : all)
    names.push_back(name.data() + (counts[name] > 1 ? "#" + std::to_string(names.size()) : ""));
  return names;
}

}  // namespace

void probe_survey(const World& world, double budget_s, Output& output) {
  const std::vector<int> leaders = world.first_of_each_node();
  if (leaders.size() < 3)
    throw Error("a survey compares nodes with each other, so launch it on at least 3");
  if (const Communicator nodes = Communicator::of(leaders)) {
    const std::vector<std::string> hosts = host_names(nodes);
    const std::vector<std::vector<NodePair>> rounds = rounds_of_pairs(nodes.size());
    Survey survey(nodes);
    // A timing takes six messages, and the size may come out up to twice as large as is wanted.
    const auto messages = static_cast<double>(12 * rounds.size() * (rounds[0].size() + 1));
    constexpr double long_enough_us = 10'000;
    survey.choose_size(rounds[0][0], std::min(long_enough_us, budget_s * 1e6 / messages));
    const auto time = [&](const std::vector<NodePair>& pairs) {
      const std::vector<double> times_us = survey.time_pairs(pairs);
      for (std::size_t index = 0; index < pairs.size(); ++index) {
        output.add({.kind = Probe::survey,
                    .bytes = survey.bytes(),
                    .time_us = times_us[index],
                    .level = inter_node,
                    .groups = static_cast<int>(pairs.size()),
                    .hosts = hosts[pairs[index].first] + "," + hosts[pairs[index].second]});
      }
    };
    for (const std::vector<NodePair>& round : rounds) {
      for (const NodePair& pair : round) time({pair});
      if (round.size() > 1) time(round);
    }
  }
  World::rest_until_all_arrive();
}

}  // namespace collcast::probe
