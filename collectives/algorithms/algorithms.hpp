#pragma once

#include "collectives/schedule/schedule.hpp"

// Every algorithm is one function from a problem to a schedule, with one line in catalogue.cpp.
// P is the number of ranks and n the count.
namespace collcast::algorithms {

// reduce.cpp
Schedule reduce_linear(const Problem& problem);
Schedule reduce_chain(const Problem& problem);
Schedule reduce_pipeline(const Problem& problem);
Schedule reduce_binary(const Problem& problem);
Schedule reduce_binomial(const Problem& problem);
Schedule reduce_in_order_binary(const Problem& problem);
Schedule reduce_knomial(const Problem& problem);

// allreduce.cpp
Schedule allreduce_linear(const Problem& problem);
Schedule allreduce_nonoverlapping(const Problem& problem);
Schedule allreduce_recursive_doubling(const Problem& problem);
Schedule allreduce_ring(const Problem& problem);
Schedule allreduce_segmented_ring(const Problem& problem);
Schedule allreduce_knomial(const Problem& problem);

// rabenseifner.cpp
Schedule allreduce_rabenseifner(const Problem& problem);
Schedule reduce_rabenseifner(const Problem& problem);

// radix.cpp
Schedule allreduce_recursive_multiplying(const Problem& problem);
Schedule allreduce_k_reduce_scatter_allgather(const Problem& problem);
Schedule reduce_k_reduce_scatter_gather(const Problem& problem);

// double_binary_tree.cpp
Schedule allreduce_double_binary_tree(const Problem& problem);
Schedule reduce_double_binary_tree(const Problem& problem);

// bcast.cpp
Schedule bcast_linear(const Problem& problem);
Schedule bcast_chain(const Problem& problem);
Schedule bcast_pipeline(const Problem& problem);
Schedule bcast_split_binary_tree(const Problem& problem);
Schedule bcast_binary_tree(const Problem& problem);
Schedule bcast_binomial(const Problem& problem);
Schedule bcast_knomial(const Problem& problem);
Schedule bcast_scatter_allgather(const Problem& problem);
Schedule bcast_scatter_allgather_ring(const Problem& problem);
Schedule pingpong_send(const Problem& problem);

// barrier.cpp
Schedule barrier_linear(const Problem& problem);
Schedule barrier_double_ring(const Problem& problem);
Schedule barrier_recursive_doubling(const Problem& problem);
Schedule barrier_bruck(const Problem& problem);
Schedule barrier_tree(const Problem& problem);

// gather_scatter.cpp
Schedule gather_linear(const Problem& problem);
Schedule gather_binomial(const Problem& problem);
Schedule gather_linear_sync(const Problem& problem);
Schedule scatter_linear(const Problem& problem);
Schedule scatter_binomial(const Problem& problem);
Schedule scatter_linear_nb(const Problem& problem);

// allgather.cpp
Schedule allgather_linear(const Problem& problem);
Schedule allgather_bruck(const Problem& problem);
Schedule allgather_recursive_doubling(const Problem& problem);
Schedule allgather_ring(const Problem& problem);
Schedule allgather_neighbor(const Problem& problem);
Schedule allgather_sparbit(const Problem& problem);

// alltoall.cpp
Schedule alltoall_linear(const Problem& problem);
Schedule alltoall_pairwise(const Problem& problem);
Schedule alltoall_bruck(const Problem& problem);

// reduce_scatter.cpp
Schedule reduce_scatter_nonoverlapping(const Problem& problem);
Schedule reduce_scatter_recursive_halving(const Problem& problem);
Schedule reduce_scatter_ring(const Problem& problem);
Schedule reduce_scatter_butterfly(const Problem& problem);

// direct.cpp
Schedule allgather_direct(const Problem& problem);
Schedule allreduce_allgather_reduce(const Problem& problem);
Schedule alltoall_linear_sync(const Problem& problem);
Schedule reduce_scatter_pairwise(const Problem& problem);

// circulant.cpp
Schedule allreduce_circulant(const Problem& problem);
Schedule reduce_scatter_circulant(const Problem& problem);

// alltoall_by_node.cpp
Schedule alltoall_node_aware(const Problem& problem);
Schedule alltoall_hierarchical(const Problem& problem);
Schedule alltoall_multi_leader(const Problem& problem);

// hierarchy.cpp
Schedule two_level(const Problem& problem);
Schedule socket_aware(const Problem& problem);
Schedule multi_leader(const Problem& problem);
Schedule rack_aware(const Problem& problem);

// in_network.cpp
Schedule innetwork_node(const Problem& problem);
Schedule innetwork_socket(const Problem& problem);
Schedule innetwork_split(const Problem& problem);

}  // namespace collcast::algorithms
