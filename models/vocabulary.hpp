#pragma once

#include <array>
#include <cstdint>
#include <set>

#include "models/names.hpp"
#include "models/units.hpp"

namespace collcast {

/// `pingpong` is one message between two ranks.
enum class Collective : std::uint8_t {
  allreduce,
  reduce,
  bcast,
  barrier,
  scatter,
  gather,
  allgather,
  alltoall,
  reduce_scatter,
  pingpong
};

inline constexpr std::array all_collectives = {
    Collective::allreduce, Collective::reduce,   Collective::bcast,
    Collective::barrier,   Collective::scatter,  Collective::gather,
    Collective::allgather, Collective::alltoall, Collective::reduce_scatter};

constexpr bool is_reduction(Collective collective) {
  return collective == Collective::allreduce || collective == Collective::reduce ||
         collective == Collective::reduce_scatter;
}

/// True where a size means one rank's block, and the whole buffer is that times the ranks.
constexpr bool is_sized_per_block(Collective collective) {
  return collective >= Collective::scatter && collective <= Collective::reduce_scatter;
}

template <>
struct Vocabulary<Collective> {
  using enum Collective;
  static constexpr std::string_view what = "collective";
  static constexpr auto spellings =
      std::to_array<Spelling<Collective>>({{allreduce, "allreduce"},
                                           {reduce, "reduce"},
                                           {bcast, "bcast"},
                                           {barrier, "barrier"},
                                           {scatter, "scatter"},
                                           {gather, "gather"},
                                           {allgather, "allgather"},
                                           {alltoall, "alltoall"},
                                           {reduce_scatter, "reduce_scatter"},
                                           {pingpong, "pingpong"},
                                           {bcast, "broadcast"},
                                           {allreduce, "MPI_Allreduce"},
                                           {reduce, "MPI_Reduce"},
                                           {bcast, "MPI_Bcast"},
                                           {barrier, "MPI_Barrier"},
                                           {scatter, "MPI_Scatter"},
                                           {gather, "MPI_Gather"},
                                           {allgather, "MPI_Allgather"},
                                           {alltoall, "MPI_Alltoall"},
                                           {reduce_scatter, "MPI_Reduce_scatter"}});
};

enum class Datatype : std::uint8_t { int8, int16, int32, int64, float16, float32, float64, float8 };

constexpr Bytes width_of(Datatype datatype) {
  constexpr std::array<Bytes, 8> widths = {1, 2, 4, 8, 2, 4, 8, 1};
  return widths.at(static_cast<std::size_t>(datatype));
}

/// `double`, or else the widest element that divides the size.
constexpr Datatype default_datatype(Bytes bytes) {
  if (bytes % 8 == 0) return Datatype::float64;
  if (bytes % 4 == 0) return Datatype::float32;
  return bytes % 2 == 0 ? Datatype::int16 : Datatype::int8;
}

template <>
struct Vocabulary<Datatype> {
  using enum Datatype;
  static constexpr std::string_view what = "datatype";
  static constexpr auto spellings = std::to_array<Spelling<Datatype>>(
      {{float64, "double"},     {float32, "float"},        {float16, "half"},
       {int64, "int64"},        {int32, "int32"},          {int16, "int16"},
       {int8, "char"},          {float8, "fp8"},           {float8, "float8"},
       {float16, "fp16"},       {float16, "bf16"},         {float32, "fp32"},
       {float64, "float64"},    {float32, "float32"},      {float16, "float16"},
       {float16, "bfloat16"},   {int64, "long"},           {int64, "uint64"},
       {int32, "int"},          {int32, "uint32"},         {int16, "short"},
       {int8, "int8"},          {int8, "uint8"},           {int8, "byte"},
       {float64, "MPI_DOUBLE"}, {float32, "MPI_FLOAT"},    {int64, "MPI_LONG"},
       {int32, "MPI_INT"},      {int16, "MPI_SHORT"},      {int8, "MPI_CHAR"},
       {int8, "MPI_BYTE"},      {int8, "MPI_SIGNED_CHAR"}, {int8, "MPI_UNSIGNED_CHAR"}});
};

/// The reduction operation. `user` is user-defined and commutes.
enum class Op : std::uint8_t { sum, product, min, max, logical, bitwise, user, noncommutative };

template <>
struct Vocabulary<Op> {
  using enum Op;
  static constexpr std::string_view what = "operation";
  static constexpr auto spellings =
      std::to_array<Spelling<Op>>({{sum, "sum"},         {product, "prod"},
                                   {min, "min"},         {max, "max"},
                                   {logical, "logical"}, {bitwise, "bitwise"},
                                   {user, "user"},       {noncommutative, "noncommutative"},
                                   {product, "product"}, {sum, "avg"},
                                   {min, "minloc"},      {max, "maxloc"},
                                   {logical, "land"},    {logical, "lor"},
                                   {logical, "lxor"},    {bitwise, "band"},
                                   {bitwise, "bor"},     {bitwise, "bxor"},
                                   {sum, "MPI_SUM"},     {product, "MPI_PROD"},
                                   {min, "MPI_MIN"},     {max, "MPI_MAX"}});
};

/// `block` fills one node before the next; `cyclic` deals ranks to the nodes in turn.
enum class Placement : std::uint8_t { block, cyclic };

template <>
struct Vocabulary<Placement> {
  static constexpr std::string_view what = "placement";
  static constexpr auto spellings = std::to_array<Spelling<Placement>>(
      {{Placement::block, "block"}, {Placement::cyclic, "cyclic"}});
};

/// Which ranks' time a figure is: the slowest one's, or the mean over all.
enum class Statistic : std::uint8_t { max, mean };

template <>
struct Vocabulary<Statistic> {
  static constexpr std::string_view what = "statistic";
  static constexpr auto spellings = std::to_array<Spelling<Statistic>>(
      {{Statistic::max, "max"}, {Statistic::mean, "mean"}, {Statistic::mean, "avg"}});
};

enum class Model : std::uint8_t { alpha_beta, loggp, sendrecv };

inline constexpr std::array all_models = {Model::alpha_beta, Model::loggp, Model::sendrecv};

template <>
struct Vocabulary<Model> {
  static constexpr std::string_view what = "model";
  static constexpr auto spellings =
      std::to_array<Spelling<Model>>({{Model::alpha_beta, "alpha-beta"},
                                      {Model::loggp, "loggp"},
                                      {Model::sendrecv, "sendrecv"},
                                      {Model::alpha_beta, "hockney"}});
};

/// How a GPU learns that its data has come: by a flag in every 8 bytes, by one in every 128, or by
/// a fence and a counter.
enum class Protocol : std::uint8_t { ll, ll128, simple };

template <>
struct Vocabulary<Protocol> {
  static constexpr std::string_view what = "protocol";
  static constexpr auto spellings = std::to_array<Spelling<Protocol>>(
      {{Protocol::ll, "ll"}, {Protocol::ll128, "ll128"}, {Protocol::simple, "simple"}});
};

/// Something that is true of most programs, but that MPI or NCCL does not require of them. Some
/// algorithms are right only where it holds.
enum class Premise : std::uint8_t { commutative, same_datatypes, no_fp8 };

template <>
struct Vocabulary<Premise> {
  static constexpr std::string_view what = "assumption";
  static constexpr auto spellings =
      std::to_array<Spelling<Premise>>({{Premise::commutative, "commutative"},
                                        {Premise::same_datatypes, "same-datatypes"},
                                        {Premise::no_fp8, "no-fp8"}});
};

using Premises = std::set<Premise>;

inline Premises every_premise() {
  return {Premise::commutative, Premise::same_datatypes, Premise::no_fp8};
}

inline Premises operator|(Premises all, const Premises& more) {
  all.insert(more.begin(), more.end());
  return all;
}

/// Those of `needed` that are not `granted`.
inline Premises operator-(Premises needed, const Premises& granted) {
  for (const Premise premise : granted) needed.erase(premise);
  return needed;
}

/// As `--assume` takes them: `commutative,same-datatypes`.
std::string premise_words(const Premises& premises);

/// As a clause: "every reduction's operation commutes, and ...".
std::string describe_premises(const Premises& premises);

/// How the time of a schedule's messages was found.
enum class Method : std::uint8_t {
  reference,  ///< Simulated event by event.
  fast,       ///< A fast path, within 1% of the reference.
  estimate,   ///< A fast path outside that promise, where the reference would cost too much.
};

template <>
struct Vocabulary<Method> {
  static constexpr std::string_view what = "method";
  static constexpr auto spellings = std::to_array<Spelling<Method>>(
      {{Method::reference, "reference"}, {Method::fast, "fast"}, {Method::estimate, "estimate"}});
};

constexpr const char* intra_socket = "intra_socket";
constexpr const char* inter_socket = "inter_socket";
constexpr const char* inter_node = "inter_node";
inline constexpr std::array standard_levels = {intra_socket, inter_socket, inter_node};

constexpr bool is_standard_level(std::string_view name) {
  return name == intra_socket || name == inter_socket || name == inter_node;
}

}  // namespace collcast
