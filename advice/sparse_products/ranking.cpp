#include "advice/sparse_products/ranking.hpp"

#include <fmt/format.h>

#include "collectives/algorithms/sparse_exchange.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "collectives/forecast/parallel.hpp"
#include "models/sparse_kernel_cost.hpp"

namespace collcast::spmv {
namespace {

constexpr Bytes value_bytes = sizeof(double);
constexpr std::int64_t most_simulated_shipments = 1 << 20;

/// Prices the candidates that share one partition.
class PartitionPricer {
 public:
  PartitionPricer(const Machine& machine, const Compute& compute, const SparseMatrix& matrix,
                  const KernelCost& kernel, const Candidate& like)
      : machine_(machine),
        compute_(compute),
        matrix_(matrix),
        partition_(matrix, like),
        compute_us_(static_cast<std::size_t>(like.processes())) {
    for (Rank worker = 0; worker < like.processes() * like.threads; ++worker) {
      double& slowest_us = compute_us_[worker / like.threads];
      slowest_us = std::max(slowest_us, kernel.time_us(partition_.thread_rows[worker],
                                                       partition_.thread_rows[worker + 1]) +
                                            (like.threads > 1 ? compute.thread_sync_us : 0));
    }
  }

  /// Nothing if the exchange is too costly to price.
  [[nodiscard]] std::optional<Estimate> price(const Candidate& candidate) const {
    Estimate estimate{.candidate = candidate, .compute_us = std::ranges::max(compute_us_)};
    const Exchange exchange = plan_exchange(partition_, candidate);
    count(exchange, estimate);
    if (candidate.transfer == Transfer::allgather) {
      // Uneven blocks move at the pace of the largest.
      MatrixIndex largest = 1;
      for (Rank process = 0; process < candidate.processes(); ++process)
        largest = std::max(largest, partition_.owned_count(process));
      const std::optional<double> gather_us =
          collective_us(candidate, Collective::allgather, value_bytes * largest);
      if (!gather_us) return std::nullopt;
      estimate.time_us = std::max(*gather_us + estimate.compute_us, link_us(exchange, candidate));
      return estimate;
    }
    if (estimate.messages > most_simulated_shipments) return std::nullopt;
    estimate.time_us =
        estimate.messages == 0 ? estimate.compute_us : simulated_us(exchange, candidate);
    if (candidate.one_sided)
      estimate.time_us += 2 * collective_us(candidate, Collective::barrier, 0).value_or(0);
    estimate.time_us = std::max(estimate.time_us, link_us(exchange, candidate));
    return estimate;
  }

 private:
  /// A solver repeats the product, so a link that passes one message in a burst still sets its
  /// pace.
  [[nodiscard]] double link_us(const Exchange& exchange, const Candidate& candidate) const {
    std::vector<Bytes> sent(static_cast<std::size_t>(candidate.nodes));
    std::vector<Bytes> received = sent;
    for (const std::vector<Shipment>& step : exchange) {
      for (const Shipment& shipment : step) {
        if (candidate.node_of(shipment.from) == candidate.node_of(shipment.to)) continue;
        sent[candidate.node_of(shipment.from)] += value_bytes * shipment.count;
        received[candidate.node_of(shipment.to)] += value_bytes * shipment.count;
      }
    }
    if (candidate.transfer == Transfer::allgather) {
      received.assign(received.size(), value_bytes * matrix_.columns);
      for (Rank process = 0; process < candidate.processes(); ++process)
        received[candidate.node_of(process)] -= value_bytes * partition_.owned_count(process);
    }
    const Bytes most = std::max(std::ranges::max(sent), std::ranges::max(received));
    return most == 0 ? 0 : machine_.node.link.at(most);
  }

  [[nodiscard]] Problem problem_of(const Candidate& candidate, Collective collective,
                                   Bytes bytes) const {
    return problem_for(machine_, {.collective = collective,
                                  .ranks = candidate.processes(),
                                  .ppn = candidate.processes_per_node,
                                  .bytes = bytes,
                                  .ranks_per_socket = static_cast<Rank>(ceil_div(
                                      candidate.processes_per_node, machine_.node.sockets))});
  }

  [[nodiscard]] std::optional<double> collective_us(const Candidate& candidate,
                                                    Collective collective, Bytes bytes) const {
    const std::optional<Forecast> forecast =
        Forecaster(machine_).forecast(problem_of(candidate, collective, bytes), {});
    return forecast ? std::optional(forecast->time_us) : std::nullopt;
  }

  void count(const Exchange& exchange, Estimate& estimate) const {
    const Candidate& candidate = estimate.candidate;
    const bool gathers = candidate.transfer == Transfer::allgather;
    std::vector<Bytes> memory(static_cast<std::size_t>(candidate.nodes));
    for (Rank process = 0; process < candidate.processes(); ++process) {
      const MatrixIndex first = partition_.thread_rows[process * candidate.threads];
      const MatrixIndex end = partition_.thread_rows[(process + 1) * candidate.threads];
      memory[candidate.node_of(process)] +=
          (value_bytes + Bytes{sizeof(MatrixIndex)}) *
              (Bytes{matrix_.row_begin[end]} - matrix_.row_begin[first] + end - first) +
          value_bytes * (gathers ? matrix_.columns : partition_.owned_count(process));
    }
    for (const std::vector<Shipment>& step : exchange) {
      for (const Shipment& shipment : step) {
        const Bytes bytes = value_bytes * shipment.count;
        ++estimate.messages;
        estimate.bytes += bytes;
        memory[candidate.node_of(shipment.to)] += bytes;
        memory[candidate.node_of(shipment.from)] +=
            (value_bytes + Bytes{sizeof(MatrixIndex)}) * std::ssize(shipment.packed);
        if (candidate.node_of(shipment.from) == candidate.node_of(shipment.to)) continue;
        ++estimate.messages_between_nodes;
        estimate.bytes_between_nodes += bytes;
      }
    }
    estimate.memory_per_node_bytes = std::ranges::max(memory);
    if (!gathers) return;
    const std::int64_t all = candidate.processes();
    estimate.messages = all * (all - 1);
    estimate.messages_between_nodes = all * (all - candidate.processes_per_node);
    estimate.bytes = value_bytes * matrix_.columns * (all - 1);
    estimate.bytes_between_nodes =
        value_bytes * matrix_.columns * (all - candidate.processes_per_node);
  }

  /// Everyone posts its receives, sends, and waits for all of it.
  void append_step(const std::vector<const Shipment*>& step, bool asks,
                   std::vector<Program>& programs) const {
    using enum Operation::Type;
    std::vector<bool> receives(programs.size());
    const auto for_each = [&](const auto& visit) {
      for (const Shipment* const shipment : step) {
        visit(*shipment, asks ? shipment->to : shipment->from, asks ? shipment->from : shipment->to,
              Range{0, asks ? 0 : shipment->count});
      }
    };
    for_each([&](const Shipment&, Rank from, Rank to, const Range& range) {
      programs[to].push_back({.type = receive, .peer = from, .range = range});
      receives[to] = true;
    });
    for_each([&](const Shipment& shipment, Rank from, Rank to, const Range& range) {
      if (!shipment.packed.empty()) {
        // Packing a value is the product of a row with one non-zero.
        const Bytes bytes = std::ssize(shipment.packed) * streamed_bytes(1, 1);
        programs[from].push_back({.type = compute, .duration_us = compute_.stream.at(bytes)});
      }
      programs[from].push_back({.type = send,
                                .duplex = receives[from] ? Duplex::two_way : Duplex::one_way,
                                .peer = to,
                                .range = range});
    });
    for_each([&](const Shipment&, Rank from, Rank to, const Range& range) {
      programs[to].push_back({.type = wait, .peer = from, .range = range});
    });
    for (Program& program : programs) program.push_back({.type = finish_sends});
  }

  [[nodiscard]] double simulated_us(const Exchange& exchange, const Candidate& candidate) const {
    std::vector<Program> programs(compute_us_.size());
    std::int64_t messages = 0;
    for (const std::vector<Shipment>& step : exchange) {
      std::vector<const Shipment*> sent;
      for (const Shipment& shipment : step) {
        if (candidate.one_sided &&
            candidate.node_of(shipment.from) == candidate.node_of(shipment.to)) {
          programs[shipment.to].push_back(
              {.type = Operation::Type::copy, .range = {0, shipment.count}});
        } else {
          sent.push_back(&shipment);
        }
      }
      if (candidate.one_sided) append_step(sent, true, programs);
      append_step(sent, false, programs);
      messages += std::ssize(sent) * (candidate.one_sided ? 2 : 1);
    }
    Schedule schedule{problem_of(candidate, Collective::alltoall, value_bytes)};
    schedule.then(Explicit{candidate.processes(), messages, [&](Rank process, Program& program) {
                             program.insert(program.end(), programs[process].begin(),
                                            programs[process].end());
                             // A closing fence makes everyone wait for the whole exchange.
                             if (!candidate.one_sided)
                               program.push_back({.type = Operation::Type::compute,
                                                  .duration_us = compute_us_[process]});
                           }});
    return simulate(machine_, machine_.best_model(), schedule).slowest_us +
           (candidate.one_sided ? std::ranges::max(compute_us_) : 0);
  }

  const Machine& machine_;
  const Compute& compute_;
  const SparseMatrix& matrix_;
  Partition partition_;
  std::vector<double> compute_us_;  ///< Of each process.
};

}  // namespace

void check_job(Rank nodes, Rank cores_per_node) {
  if (nodes < 1 || cores_per_node < 1 || std::int64_t{nodes} * cores_per_node > max_cores)
    throw Error(fmt::format("nodes × cores per node must be from 1 to the limit of {}", max_cores));
}

Ranking rank_candidates(const Machine& machine, const SparseMatrix& matrix, Rank nodes,
                        Rank cores_per_node) {
  check_job(nodes, cores_per_node);
  Ranking ranking;
  Compute compute = machine.node.compute.value_or(typical_compute());
  if (!machine.node.compute) {
    ranking.assumed.emplace_back(
        "node.compute: a typical core; measure yours with `collcast probe --compute`");
  } else if (cores_per_node > compute.cores_together) {
    ranking.warnings.push_back(
        fmt::format("memory was probed with {} cores of a node at work, not {}",
                    compute.cores_together, cores_per_node));
  }
  if (matrix.rows() < nodes * cores_per_node)
    ranking.warnings.emplace_back(
        "the matrix has fewer rows than the job has cores, so some stay idle");

  // Fewer cores than were probed each get more of the memory's bandwidth.
  const double busy_share = std::min(1.0, 1.0 * cores_per_node / compute.cores_together);
  compute.stream_together = compute.stream_together.scaled(busy_share, busy_share);
  const KernelCost kernel(matrix, compute, cores_per_node > 1);
  const std::vector<Candidate> candidates = all_candidates(nodes, cores_per_node);
  std::vector<std::size_t> group_begin;
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    if (index == 0 || candidates[index].split != candidates[index - 1].split)
      group_begin.push_back(index);
  }
  group_begin.push_back(candidates.size());
  std::vector<std::optional<Estimate>> estimates(candidates.size());
  parallel_for(group_begin.size() - 1, [&](std::size_t group) {
    const PartitionPricer pricer(machine, compute, matrix, kernel, candidates[group_begin[group]]);
    for (std::size_t index = group_begin[group]; index < group_begin[group + 1]; ++index)
      estimates[index] = pricer.price(candidates[index]);
  });
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    if (const std::optional<Estimate>& estimate = estimates[index]) {
      ranking.estimates.push_back(*estimate);
    } else {
      ranking.warnings.push_back("skipped: " + candidates[index].name() +
                                 " has too many messages to price");
    }
  }
  if (ranking.estimates.empty())
    throw Error("every candidate has too many messages to price; use fewer nodes");
  std::ranges::stable_sort(ranking.estimates, {}, &Estimate::time_us);
  if (machine.node.sockets > ranking.estimates.front().candidate.processes_per_node &&
      cores_per_node > machine.node.cores_per_socket.value_or(1))
    ranking.assumed.emplace_back(
        "the winner's threads span sockets, so each thread must write its own rows first, which "
        "puts them in its socket's memory");
  return ranking;
}

}  // namespace collcast::spmv
