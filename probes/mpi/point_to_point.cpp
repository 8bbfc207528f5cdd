#include "probes/mpi/point_to_point.hpp"

#include <cmath>
#include <set>

#include "probes/mpi/buffer.hpp"
#include "probes/mpi/local_work.hpp"
#include "probes/mpi/sampler.hpp"
#include "probes/mpi/starting_line.hpp"

namespace collcast::probe {
namespace {

/// Even ranks send to the odd rank after them.
class Pair {
 public:
  Pair(const Communicator& ranks, Bytes most_bytes)
      : ranks_(ranks),
        peer_(ranks.rank() ^ 1),
        leads_(ranks.rank() % 2 == 0),
        outgoing_(most_bytes, 1),
        incoming_(most_bytes, 2) {
    // Libraries connect, and set up their fast paths, only after several messages.
    constexpr int warm_up_messages = 64;
    pingpong(1, warm_up_messages);
  }

  double pingpong(Bytes bytes, int repeats) {
    const double total_us = time_us([&] {
      for (int repeat = 0; repeat < repeats; ++repeat) {
        if (leads_) send(bytes);
        receive(bytes);
        if (!leads_) send(bytes);
      }
    });
    return leads_ ? total_us / (2 * repeats) : 0;
  }

  double exchange(Bytes bytes, int repeats) {
    return time_us([&] {
             for (int repeat = 0; repeat < repeats; ++repeat) {
               MPI_Sendrecv(outgoing_.data(), mpi_count(bytes), MPI_BYTE, peer_, data_tag,
                            incoming_.data(), mpi_count(bytes), MPI_BYTE, peer_, data_tag,
                            ranks_.handle(), MPI_STATUS_IGNORE);
               if (passes_on_) outgoing_.swap(incoming_);
             }
           }) /
           repeats;
  }

  /// What `action` takes more if each rank sends what it has just received.
  double fresh_data(const std::function<double()>& action) {
    // The first run of each kind brings the caches to the state that it finds from then on.
    const auto second_us = [&] { return action(), action(); };
    const double unchanged_us = second_us();
    passes_on_ = true;
    const double fresh_us = second_us();
    passes_on_ = false;
    return std::max(0.0, fresh_us - unchanged_us);
  }

  /// An exchange that the leader joins only once the other's send has reached it, until both are
  /// done.
  double late_swap(Bytes bytes, double signal_us) {
    if (!leads_) {
      exchange(bytes, 1);
      send(0);
      return 0;
    }
    MPI_Probe(peer_, data_tag, ranks_.handle(), MPI_STATUS_IGNORE);
    const double exchange_us = exchange(bytes, 1);
    return exchange_us + std::max(0.0, time_us([&] { receive(0); }) - signal_us);
  }

  /// The slope of the parameterised round trip: what each further message of a burst adds.
  double gap(Bytes bytes, int burst, double rest_us) {
    const auto round_trip_us = [&](int messages) {
      pause_for(rest_us);
      ranks_.synchronise();
      return time_us([&] {
        for (int message = 0; message < messages; ++message) leads_ ? send(bytes) : receive(bytes);
        leads_ ? receive(0) : send(0);
      });
    };
    const double short_us = round_trip_us(burst);
    const double long_us = round_trip_us(2 * burst);
    return leads_ ? (long_us - short_us) / burst : 0;
  }

  double send_overhead(Bytes bytes, int repeats) {
    double total_us = 0;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      if (leads_) {
        receive(0);
        total_us += time_us([&] { send(bytes); });
        continue;
      }
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Irecv(incoming_.data(), mpi_count(bytes), MPI_BYTE, peer_, data_tag, ranks_.handle(),
                &request);
      send(0);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return total_us / repeats;
  }

  double receive_overhead(Bytes bytes, int repeats) {
    double total_us = 0;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      if (leads_) {
        send(bytes);
        receive(0);
        continue;
      }
      MPI_Probe(peer_, data_tag, ranks_.handle(), MPI_STATUS_IGNORE);
      total_us += time_us([&] { receive(bytes); });
      send(0);
    }
    return total_us / repeats;
  }

  /// Whether a send completes within `patience_us` while its receive is held back.
  bool is_eager(Bytes bytes, double patience_us) {
    int done = 0;
    if (leads_) {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Isend(outgoing_.data(), mpi_count(bytes), MPI_BYTE, peer_, data_tag, ranks_.handle(),
                &request);
      for (const double end_us = now_us() + patience_us; done == 0 && now_us() < end_us;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      MPI_Send(nullptr, 0, MPI_BYTE, peer_, release_tag, ranks_.handle());
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
      MPI_Recv(nullptr, 0, MPI_BYTE, peer_, release_tag, ranks_.handle(), MPI_STATUS_IGNORE);
      receive(bytes);
    }
    return ranks_.largest(done) > 0;
  }

  /// The best of a few ping-pongs, known to both sides.
  double one_way_us(Bytes bytes) {
    return std::min(ranks_.largest(pingpong(bytes, 1)), ranks_.largest(pingpong(bytes, 1)));
  }

 private:
  static constexpr int data_tag = 1;
  static constexpr int release_tag = 2;

  void send(Bytes bytes) {
    MPI_Send(outgoing_.data(), mpi_count(bytes), MPI_BYTE, peer_, data_tag, ranks_.handle());
  }
  void receive(Bytes bytes) {
    MPI_Recv((passes_on_ ? outgoing_ : incoming_).data(), mpi_count(bytes), MPI_BYTE, peer_,
             data_tag, ranks_.handle(), MPI_STATUS_IGNORE);
  }

  const Communicator& ranks_;
  int peer_;
  bool leads_;
  bool passes_on_ = false;
  Buffer outgoing_;
  Buffer incoming_;
};

Bytes most_message_bytes(const Options& options) { return (options.quick ? 4 : 16) * mebibyte; }

/// The largest power of two whose transfer leaves time for all the rest.
Bytes affordable_bytes(Pair& pair, const Options& options, double budget_s) {
  constexpr double transfers_of_largest = 250;
  const auto is_affordable = [&](Bytes bytes) {
    return 2 * pair.one_way_us(bytes) * transfers_of_largest < budget_s * 1e6;
  };
  Bytes bytes = 16 * kibibyte;
  // The second try tells a slow link from a stalled machine.
  while (bytes < most_message_bytes(options) && (is_affordable(bytes) || is_affordable(bytes + 1)))
    bytes *= 2;
  return bytes;
}

/// The largest eager size, to the byte; `largest` if even that is eager.
Bytes find_eager_limit(Pair& pair, Bytes largest) {
  const auto is_eager = [&](Bytes bytes) {
    // Only a stall can make an eager send look otherwise, so any one success decides.
    const double patience_us = 2000 + 2 * pair.one_way_us(bytes);
    return pair.is_eager(bytes, patience_us) || pair.is_eager(bytes, 2 * patience_us);
  };
  Bytes eager = 0;
  Bytes blocked = 1;
  for (; is_eager(blocked); blocked = std::min(4 * blocked, largest)) {
    eager = blocked;
    if (eager == largest) return largest;
  }
  while (blocked - eager > 1) {
    const Bytes middle = (eager + blocked) / 2;
    (is_eager(middle) ? eager : blocked) = middle;
  }
  return eager;
}

/// Every power of two, and in each doubling `between` more sizes drawn log-uniformly.
std::set<Bytes> sizes_up_to(Bytes largest, int between, std::mt19937& random) {
  std::set<Bytes> sizes = {largest};
  for (Bytes power = 1; power < largest; power *= 2) {
    sizes.insert(power);
    for (int part = 0; part < between; ++part) {
      const double fraction = (part + std::uniform_real_distribution(0.1, 0.9)(random)) / between;
      sizes.insert(std::llround(static_cast<double>(power) * std::exp2(fraction)));
    }
  }
  return sizes;
}

void probe_level(const Communicator& ranks, const std::string& level, const Options& options,
                 double budget_s, Output& output) {
  const double begin_us = now_us();
  Pair pair(ranks, most_message_bytes(options));
  StartingLine start(ranks);
  const Bytes largest = affordable_bytes(pair, options, budget_s);
  const Bytes eager_limit = find_eager_limit(pair, largest);
  const auto label = [&](Kind kind, Bytes bytes) {
    return Measurement{.kind = kind, .bytes = bytes, .level = level};
  };
  Measurement limit = label(Probe::eager_limit, eager_limit);
  limit.time_us = pair.one_way_us(eager_limit);
  output.add(limit);

  std::mt19937 random(options.seed);
  const auto sizes = [&](int between) {
    std::set<Bytes> chosen = sizes_up_to(largest, between, random);
    chosen.insert({eager_limit, std::min(eager_limit + 1, largest)});
    return chosen;
  };
  std::vector<Trial> trials;
  for (const Bytes bytes : sizes(options.quick ? 3 : 5)) {
    trials.push_back({label(Collective::pingpong, bytes),
                      [&, bytes](int repeats) { return pair.pingpong(bytes, repeats); }});
  }
  const double signal_us = pair.one_way_us(0);
  const double per_byte_us = pair.one_way_us(largest) / static_cast<double>(largest);
  for (const Bytes bytes : sizes(1)) {
    const double transfer_us = per_byte_us * static_cast<double>(bytes);
    const int burst = static_cast<int>(std::clamp(2000 / transfer_us, 1.0, 16.0));
    const double rest_us = std::min(2000.0, burst * transfer_us);
    trials.push_back(
        {label(Probe::gap, bytes), [=, &pair](int) { return pair.gap(bytes, burst, rest_us); }});
    // In some samples one rank is late by chance, which is what `swap` measures on purpose.
    trials.push_back({label(Probe::exchange, bytes),
                      [&, bytes](int repeats) {
                        return start.time_us([&] { pair.exchange(bytes, repeats); }) / repeats;
                      },
                      bytes > eager_limit ? 0.25 : 0.5});
    if (bytes > eager_limit) {
      trials.push_back({label(Probe::swap, bytes),
                        [=, &pair](int) { return pair.late_swap(bytes, signal_us); }});
    }
    if (bytes > eager_limit && level != inter_node) {
      trials.push_back({label(Probe::fresh_pingpong, bytes), [=, &pair](int) {
                          return pair.fresh_data([&] { return pair.pingpong(bytes, 1); });
                        }});
      trials.push_back({label(Probe::fresh_exchange, bytes), [=, &pair](int) {
                          return pair.fresh_data([&] { return pair.exchange(bytes, 2); });
                        }});
    }
    // These sends return long before a slow link is free, so a batch would time the link.
    const int repeats = transfer_us < 10 ? 8 : 1;
    trials.push_back({label(Probe::send_overhead, bytes),
                      [=, &pair](int) { return pair.send_overhead(bytes, repeats); }});
    trials.push_back({label(Probe::receive_overhead, bytes),
                      [=, &pair](int) { return pair.receive_overhead(bytes, repeats); }});
  }
  const double left_s = std::max(budget_s / 2, budget_s - ranks.largest(now_us() - begin_us) / 1e6);
  sample(ranks, trials, {left_s, options.least_samples.value_or(7), options.seed, level},
         [&](const Measurement& row) { output.add(row); });
}

void probe_crowd(const Communicator& ranks, const char* level, const Options& options,
                 double budget_s, Output& output) {
  Pair pair(ranks, most_message_bytes(options));
  std::vector<Trial> trials;
  for (Bytes bytes = affordable_bytes(pair, options, 8 * budget_s); bytes >= 8; bytes /= 2) {
    trials.push_back({{.kind = Probe::pairs, .bytes = bytes, .level = level, .ranks = ranks.size()},
                      [&, bytes](int repeats) { return pair.pingpong(bytes, repeats); }});
  }
  sample(ranks, trials,
         {budget_s, options.least_samples.value_or(5), options.seed,
          std::string("several pairs, ") + level},
         [&](const Measurement& row) { output.add(row); });
}

}  // namespace

void probe_point_to_point(const World& world, const Options& options, double budget_s,
                          Output& output) {
  struct Part {
    std::vector<int> members;
    double weight;
    std::function<void(const Communicator&, double share_s)> run;
  };
  const std::vector<int> neighbours = world.pair_at(intra_socket);
  std::vector<Part> parts = {{neighbours.empty() ? std::vector{0} : neighbours, 1,
                              [&](const Communicator& ranks, double share_s) {
                                probe_local_work(ranks, options, share_s, output);
                              }}};
  for (const char* level : standard_levels) {
    parts.push_back({world.pair_at(level), level == std::string(inter_node) ? 12.0 : 5.0,
                     [&, level](const Communicator& ranks, double share_s) {
                       probe_level(ranks, level, options, share_s, output);
                     }});
  }
  for (const bool between_nodes : {false, true}) {
    parts.push_back({world.crowd_of_pairs(between_nodes), 1,
                     [&, between_nodes](const Communicator& ranks, double share_s) {
                       probe_crowd(ranks, between_nodes ? inter_node : intra_socket, options,
                                   share_s, output);
                     }});
  }
  std::erase_if(parts, [](const Part& part) { return part.members.empty(); });
  double total_weight = 0;
  for (const Part& part : parts) total_weight += part.weight;
  for (const Part& part : parts) {
    const Communicator ranks = Communicator::of(part.members);
    if (ranks) part.run(ranks, budget_s * part.weight / total_weight);
    World::rest_until_all_arrive();
  }
}

}  // namespace collcast::probe
