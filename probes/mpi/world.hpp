#pragma once

#include <mpi.h>

#include <string>
#include <vector>

#include "collectives/schedule/problem.hpp"
#include "models/measurement.hpp"

namespace collcast::probe {

/// An owned communicator. It is null on the ranks that are not in it.
class Communicator {
 public:
  explicit Communicator(MPI_Comm handle = MPI_COMM_NULL);
  Communicator(Communicator&& other) noexcept;
  Communicator& operator=(Communicator&& other) noexcept;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  /// The world ranks `members`, in that order. Every rank must call this.
  static Communicator of(const std::vector<int>& members);
  /// The same for the world ranks 0, `stride`, 2 × `stride` and so on.
  static Communicator of_first(int count, int stride = 1);

  explicit operator bool() const { return handle_ != MPI_COMM_NULL; }
  [[nodiscard]] MPI_Comm handle() const { return handle_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// A dissemination barrier of our own, so that it does not change with the library's settings.
  void synchronise() const;
  [[nodiscard]] double largest(double value) const;

 private:
  MPI_Comm handle_;
  int rank_ = 0;
  int size_ = 0;
};

/// Where every rank of the job runs.
class World {
 public:
  World();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(locations_.size()); }
  [[nodiscard]] const std::string& library() const { return library_; }

  /// Two ranks at the distance of `level`, the first being rank 0; none if the job has no such
  /// pair.
  [[nodiscard]] std::vector<int> pair_at(const std::string& level) const;
  /// As many disjoint pairs as share one node's memory or link, one pair after another.
  [[nodiscard]] std::vector<int> crowd_of_pairs(bool between_nodes) const;
  /// The first `count` ranks that leave at most `per_node` on a node, or the very first if that is
  /// 0. Throws if the job has too few.
  [[nodiscard]] std::vector<int> first_ranks(int count, int per_node = 0) const;
  [[nodiscard]] std::vector<int> first_of_each_node() const;
  [[nodiscard]] Layout layout_of(const std::vector<int>& members) const;
  [[nodiscard]] Layout layout_of_first(int ranks) const { return layout_of(first_ranks(ranks)); }
  /// Host, library, placement, and what is wrong with the launch.
  [[nodiscard]] MeasurementSet description() const;

  /// Sleeps until every rank is here, so that idle ranks disturb no timing.
  static void rest_until_all_arrive();

 private:
  struct Location {
    int node;  ///< Its lowest rank.
    int socket;
    int cpu;
    int allowed_cpus;
    int threads_per_core;
    int online_cpus;
    int sockets;
    int kernel;  ///< Equal for containers and namespaces that share one machine's CPUs.
  };

  [[nodiscard]] std::vector<int> ranks_on(int node) const;

  int rank_ = 0;
  std::string host_;
  std::string library_;
  std::vector<Location> locations_;
};

/// The library's name and version. It may be asked before MPI has started.
std::string library_name();

/// Checks the narrowing to MPI's `int`.
int mpi_count(std::int64_t count);
MPI_Datatype mpi_type(Datatype datatype);
MPI_Op mpi_op(Op op);

}  // namespace collcast::probe
