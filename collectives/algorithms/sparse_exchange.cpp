#include "collectives/algorithms/sparse_exchange.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <span>

namespace collcast::spmv {
namespace {

/// Collects distinct columns, and can be used again once they are taken.
class ColumnSet {
 public:
  explicit ColumnSet(MatrixIndex columns) : words_(columns / 64 + 1) {}

  void add(MatrixIndex column) {
    std::uint64_t& word = words_[column / 64];
    if (word == 0) touched_.push_back(column / 64);
    word |= std::uint64_t{1} << (column % 64);
  }

  Columns take() {
    std::ranges::sort(touched_);
    Columns columns;
    for (const MatrixIndex index : touched_) {
      for (std::uint64_t& word = words_[index]; word != 0; word &= word - 1)
        columns.push_back(64 * index + std::countr_zero(word));
    }
    touched_.clear();
    return columns;
  }

 private:
  std::vector<std::uint64_t> words_;
  std::vector<MatrixIndex> touched_;
};

using ColumnRun = std::span<const MatrixIndex>;

/// Calls `visit(owner, run)` for each owner of the ascending `columns`.
template <typename Visitor>
void for_each_owner(const Partition& partition, ColumnRun columns, const Visitor& visit) {
  while (!columns.empty()) {
    const auto next_owner = std::ranges::upper_bound(partition.owned, columns.front());
    const auto count =
        static_cast<std::size_t>(std::ranges::lower_bound(columns, *next_owner) - columns.begin());
    visit(static_cast<Rank>(next_owner - partition.owned.begin() - 1), columns.first(count));
    columns = columns.subspan(count);
  }
}

std::vector<Shipment> direct_shipments(const Partition& partition, const Candidate& candidate) {
  std::vector<Shipment> shipments;
  for (Rank user = 0; user < candidate.processes(); ++user) {
    for_each_owner(partition, partition.needs[user], [&](Rank owner, ColumnRun run) {
      if (candidate.transfer == Transfer::packed) {
        shipments.push_back(
            {owner, user, 0, static_cast<MatrixIndex>(run.size()), {run.begin(), run.end()}});
      } else if (candidate.transfer == Transfer::range) {
        shipments.push_back({owner, user, run.front(), run.back() - run.front() + 1});
      } else {
        shipments.push_back({owner, user, partition.owned[owner], partition.owned_count(owner)});
      }
    });
  }
  return shipments;
}

/// Sends each value to a node once: collect on the source node, cross, and hand round.
class NodeAwarePlanner {
 public:
  NodeAwarePlanner(const Partition& partition, const Candidate& candidate)
      : partition_(partition),
        candidate_(candidate),
        per_node_(candidate.processes_per_node),
        set_(partition.owned.back()) {}

  Exchange plan() {
    for (Rank node = 0; node < candidate_.nodes; ++node) supply(node);
    Exchange exchange;
    for (auto& step : steps_) {
      std::vector<Shipment>& shipments = exchange.emplace_back();
      for (auto& [ends, columns] : step) {
        for (const MatrixIndex column : columns) set_.add(column);
        columns = set_.take();
        shipments.push_back({ends.first, ends.second, 0, static_cast<MatrixIndex>(columns.size()),
                             std::move(columns)});
      }
    }
    return exchange;
  }

 private:
  void ship(std::size_t step, Rank from, Rank to, ColumnRun run) {
    if (from == to) return;
    Columns& columns = steps_.at(step)[{from, to}];
    columns.insert(columns.end(), run.begin(), run.end());
  }

  /// The process of `node` that takes each source node's values: the largest are dealt first.
  [[nodiscard]] std::map<Rank, Rank> deal_sources(Rank node, const Columns& wanted) const {
    std::map<Rank, std::size_t> volumes;
    for_each_owner(partition_, wanted, [&](Rank owner, ColumnRun run) {
      if (candidate_.node_of(owner) != node) volumes[candidate_.node_of(owner)] += run.size();
    });
    std::vector<std::pair<Rank, std::size_t>> sources(volumes.begin(), volumes.end());
    std::ranges::stable_sort(sources, std::greater<>(), &std::pair<Rank, std::size_t>::second);
    std::map<Rank, Rank> takers;
    Rank turn = 0;
    for (const auto& [source, volume] : sources)
      takers[source] = node * per_node_ + turn++ % per_node_;
    return takers;
  }

  void supply(Rank node) {
    const Rank first = node * per_node_;
    for (Rank user = first; user < first + per_node_; ++user) {
      for (const MatrixIndex column : partition_.needs[user]) set_.add(column);
    }
    const Columns wanted = set_.take();
    const std::map<Rank, Rank> takers = deal_sources(node, wanted);
    const bool collects = candidate_.route == Route::three_step;
    const auto taker_from = [&](Rank owner) {
      return collects ? takers.at(candidate_.node_of(owner)) : first + owner % per_node_;
    };
    for_each_owner(partition_, wanted, [&](Rank owner, ColumnRun run) {
      if (candidate_.node_of(owner) == node) return;
      const Rank sender =
          collects ? candidate_.node_of(owner) * per_node_ + node % per_node_ : owner;
      ship(0, owner, sender, run);
      ship(1, sender, taker_from(owner), run);
    });
    for (Rank user = first; user < first + per_node_; ++user) {
      for_each_owner(partition_, partition_.needs[user], [&](Rank owner, ColumnRun run) {
        ship(2, candidate_.node_of(owner) == node ? owner : taker_from(owner), user, run);
      });
    }
  }

  const Partition& partition_;
  const Candidate& candidate_;
  Rank per_node_;
  ColumnSet set_;
  std::array<std::map<std::pair<Rank, Rank>, Columns>, 3> steps_;
};

}  // namespace

std::string Candidate::name() const {
  return join({std::to_string(processes_per_node) + "x" + std::to_string(threads), name_of(split),
               name_of(transfer), one_sided ? "one-sided" : "two-sided", name_of(route)},
              "/");
}

std::vector<Candidate> all_candidates(Rank nodes, Rank cores_per_node) {
  std::vector<Candidate> candidates;
  for (Rank threads = 1; threads <= cores_per_node; ++threads) {
    if (cores_per_node % threads != 0) continue;
    const Rank per_node = cores_per_node / threads;
    for (const Split split : {Split::rows, Split::nonzeros}) {
      const auto add = [&](Transfer transfer, Route route, bool one_sided) {
        candidates.push_back({nodes, per_node, threads, split, transfer, route, one_sided});
      };
      add(Transfer::packed, Route::standard, false);
      if (nodes * per_node == 1) continue;
      for (const bool one_sided : {false, true}) {
        add(Transfer::range, Route::standard, one_sided);
        add(Transfer::block, Route::standard, one_sided);
      }
      add(Transfer::allgather, Route::standard, false);
      if (nodes == 1 || per_node == 1) continue;
      add(Transfer::packed, Route::two_step, false);
      add(Transfer::packed, Route::three_step, false);
    }
  }
  return candidates;
}

Partition::Partition(const SparseMatrix& matrix, const Candidate& candidate) {
  const std::int64_t workers = std::int64_t{candidate.processes()} * candidate.threads;
  for (std::int64_t worker = 0; worker < workers; ++worker) {
    thread_rows.push_back(static_cast<MatrixIndex>(
        candidate.split == Split::rows
            ? worker * matrix.rows() / workers
            : std::ranges::lower_bound(matrix.row_begin, worker * matrix.nonzeros() / workers) -
                  matrix.row_begin.begin()));
  }
  thread_rows.push_back(matrix.rows());
  for (std::int64_t process = 0; process <= candidate.processes(); ++process) {
    owned.push_back(
        matrix.rows() == matrix.columns
            ? thread_rows[process * candidate.threads]
            : static_cast<MatrixIndex>(process * matrix.columns / candidate.processes()));
  }
  ColumnSet set(matrix.columns);
  for (Rank process = 0; process < candidate.processes(); ++process) {
    const MatrixIndex end = matrix.row_begin[thread_rows[(process + 1) * candidate.threads]];
    for (MatrixIndex place = matrix.row_begin[thread_rows[process * candidate.threads]];
         place < end; ++place) {
      const MatrixIndex column = matrix.column_of[place];
      if (column < owned[process] || column >= owned[process + 1]) set.add(column);
    }
    needs.push_back(set.take());
  }
}

Exchange plan_exchange(const Partition& partition, const Candidate& candidate) {
  if (candidate.transfer == Transfer::allgather) return {};
  if (candidate.route != Route::standard) return NodeAwarePlanner(partition, candidate).plan();
  Exchange exchange;
  exchange.push_back(direct_shipments(partition, candidate));
  return exchange;
}

}  // namespace collcast::spmv
