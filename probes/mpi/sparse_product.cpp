#include "probes/mpi/sparse_product.hpp"

#include <numeric>

namespace collcast::probe {

void multiply_rows(const SparseMatrix& matrix, MatrixIndex first, MatrixIndex end, const double* x,
                   double* y) {
  const MatrixIndex* const columns = matrix.column_of.data();
  const double* const values = matrix.values.data();
  const MatrixIndex* const row_begin = matrix.row_begin.data();
  for (std::int64_t row = first; row < end; ++row) {
    std::int64_t place = row_begin[row];
    const std::int64_t stop = row_begin[row + 1];
    const auto add_to = [&](double& sum) {
      sum += values[place] * x[columns[place]];
      return ++place != stop;
    };
    // Two sums halve the chain of dependent additions. With a way out after each term there is no
    // loop for the remainder, so a row mispredicts at most once.
    double even = 0;
    double odd = 0;
    const auto add_two = [&] { return add_to(even) && add_to(odd); };
    while (place < stop && add_two() && add_two() && add_two() && add_two()) {
    }
    y[row] = even + odd;
  }
}

SparseProduct::SparseProduct(const SparseMatrix& whole, std::span<const double> x,
                             const spmv::Candidate& candidate, Communicator processes)
    : candidate_(candidate), processes_(std::move(processes)) {
  const Rank self = processes_.rank();
  const spmv::Partition partition(whole, candidate);
  std::vector<MatrixIndex> place_of(static_cast<std::size_t>(whole.columns));
  const MatrixIndex places = lay_out(partition, place_of);

  first_row_ = partition.thread_rows[self * candidate.threads];
  for (Rank thread = 0; thread <= candidate.threads; ++thread)
    thread_rows_.push_back(partition.thread_rows[self * candidate.threads + thread] - first_row_);
  for (MatrixIndex row = first_row_; row < first_row_ + thread_rows_.back(); ++row) {
    for (MatrixIndex place = whole.row_begin[row]; place < whole.row_begin[row + 1]; ++place) {
      part_.column_of.push_back(place_of[whole.column_of[place]]);
      part_.values.push_back(whole.values[place]);
    }
    part_.row_begin.push_back(static_cast<MatrixIndex>(part_.values.size()));
  }
  y_.resize(static_cast<std::size_t>(part_.rows()));

  if (candidate.one_sided) {
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split(processes_.handle(), candidate.node_of(self), self, &node);
    node_ = Communicator(node);
    const auto bytes = static_cast<MPI_Aint>((places + 1) * sizeof(double));
    MPI_Info own_pages = MPI_INFO_NULL;
    MPI_Info_create(&own_pages);
    MPI_Info_set(own_pages, "alloc_shared_noncontig", "true");
    MPI_Win_allocate_shared(bytes, sizeof(double), own_pages, node, static_cast<void*>(&x_),
                            &node_window_);
    MPI_Info_free(&own_pages);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, node_window_);
    if (candidate.nodes > 1)
      MPI_Win_create(x_, bytes, sizeof(double), MPI_INFO_NULL, processes_.handle(), &job_window_);
  } else {
    private_x_.resize(static_cast<std::size_t>(places) + 1);
    x_ = private_x_.data();
  }
  for (MatrixIndex column = partition.owned[self]; column < partition.owned[self + 1]; ++column)
    x_[place_of[column]] = x[column];
}

SparseProduct::~SparseProduct() {
  if (job_window_ != MPI_WIN_NULL) MPI_Win_free(&job_window_);
  if (node_window_ == MPI_WIN_NULL) return;
  MPI_Win_unlock_all(node_window_);
  MPI_Win_free(&node_window_);
}

MatrixIndex SparseProduct::lay_out(const spmv::Partition& partition,
                                   std::vector<MatrixIndex>& place_of) {
  const Rank self = processes_.rank();
  if (candidate_.transfer == spmv::Transfer::allgather) {
    owned_begin_ = partition.owned;
    for (Rank process = 0; process < processes_.size(); ++process)
      owned_counts_.push_back(partition.owned_count(process));
    std::iota(place_of.begin(), place_of.end(), 0);
    return partition.owned.back();
  }
  MatrixIndex places = partition.owned_count(self);
  std::iota(place_of.begin() + partition.owned[self], place_of.begin() + partition.owned[self + 1],
            0);
  for (const std::vector<spmv::Shipment>& shipments : spmv::plan_exchange(partition, candidate_)) {
    Step& step = steps_.emplace_back();
    for (const spmv::Shipment& shipment : shipments) {
      if (shipment.from != self) continue;
      Piece piece{shipment.to, shipment.first - partition.owned[self], shipment.count};
      for (const MatrixIndex column : shipment.packed)
        piece.packed_places.push_back(place_of[column]);
      piece.packed.resize(shipment.packed.size());
      step.sends.push_back(std::move(piece));
    }
    for (const spmv::Shipment& shipment : shipments) {
      if (shipment.to != self) continue;
      // What arrives shares no cache line with what others read.
      constexpr MatrixIndex per_line = 8;
      places = static_cast<MatrixIndex>(ceil_div(places, per_line) * per_line);
      step.receives.push_back(
          {shipment.from, places, shipment.count, shipment.first - partition.owned[shipment.from]});
      for (MatrixIndex index = 0; index < shipment.count; ++index)
        place_of[shipment.packed.empty() ? shipment.first + index : shipment.packed[index]] =
            places++;
    }
  }
  return places;
}

void SparseProduct::send_and_receive(Step& step) {
  requests_.clear();
  for (const Piece& piece : step.receives)
    MPI_Irecv(x_ + piece.place, piece.count, MPI_DOUBLE, piece.peer, 0, processes_.handle(),
              &requests_.emplace_back());
  for (Piece& piece : step.sends) {
    std::ranges::transform(piece.packed_places, piece.packed.begin(),
                           [&](MatrixIndex place) { return x_[place]; });
    MPI_Isend(piece.packed.empty() ? x_ + piece.place : piece.packed.data(), piece.count,
              MPI_DOUBLE, piece.peer, 0, processes_.handle(), &requests_.emplace_back());
  }
  MPI_Waitall(mpi_count(std::ssize(requests_)), requests_.data(), MPI_STATUSES_IGNORE);
}

/// The first meeting says that x is ready, and the second that it may change.
void SparseProduct::fetch() {
  const auto meet = [&] {
    if (job_window_ != MPI_WIN_NULL) MPI_Win_fence(0, job_window_);
    MPI_Win_sync(node_window_);
    MPI_Barrier(node_.handle());
  };
  meet();
  for (const Piece& piece : steps_.front().receives) {
    if (candidate_.node_of(piece.peer) != candidate_.node_of(processes_.rank())) {
      MPI_Get(x_ + piece.place, piece.count, MPI_DOUBLE, piece.peer, piece.remote_place,
              piece.count, MPI_DOUBLE, job_window_);
      continue;
    }
    MPI_Aint bytes = 0;
    int unit = 0;
    double* theirs = nullptr;
    MPI_Win_shared_query(node_window_, piece.peer % candidate_.processes_per_node, &bytes, &unit,
                         static_cast<void*>(&theirs));
    std::copy_n(theirs + piece.remote_place, piece.count, x_ + piece.place);
  }
  meet();
}

void SparseProduct::run() {
  if (candidate_.transfer == spmv::Transfer::allgather) {
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, x_, owned_counts_.data(), owned_begin_.data(),
                   MPI_DOUBLE, processes_.handle());
  } else if (candidate_.one_sided) {
    fetch();
  } else {
    for (Step& step : steps_) send_and_receive(step);
  }
  if (candidate_.threads == 1) return multiply_rows(part_, 0, part_.rows(), x_, y_.data());
#pragma omp parallel for schedule(static, 1) num_threads(candidate_.threads)
  for (Rank thread = 0; thread < candidate_.threads; ++thread)
    multiply_rows(part_, thread_rows_[thread], thread_rows_[thread + 1], x_, y_.data());
}

}  // namespace collcast::probe
