#include "probes/profiler/arguments.hpp"

#include <array>
#include <string_view>

namespace collcast::profiler {
namespace {

/// By name, since which of Fortran's types exist depends on how the library was built.
ElementKind element_of(MPI_Datatype type) {
  std::array<int, 3> lengths{};
  int combiner = 0;
#if MPI_VERSION >= 4
  std::array<MPI_Count, 4> large{};
  PMPI_Type_get_envelope_c(type, &large[0], &large[1], &large[2], &large[3], &combiner);
#else
  PMPI_Type_get_envelope(type, &lengths[0], &lengths[1], &lengths[2], &combiner);
#endif
  if (combiner != MPI_COMBINER_NAMED) return ElementKind::derived;
  std::array<char, MPI_MAX_OBJECT_NAME> letters{};
  PMPI_Type_get_name(type, letters.data(), &lengths[0]);
  const std::string_view name(letters.data());
  const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
  if (name.starts_with("MPI_2") || (name.ends_with("_INT") && name != "MPI_INT"))
    return ElementKind::pair;
  if (has("COMPLEX")) return ElementKind::complex;
  return has("DOUBLE") || has("REAL") || has("FLOAT") ? ElementKind::real : ElementKind::integer;
}

}  // namespace

Op op_of(MPI_Op op) {
  if (op == MPI_SUM || op == MPI_OP_NULL) return Op::sum;
  if (op == MPI_MAX || op == MPI_MAXLOC) return Op::max;
  if (op == MPI_MIN || op == MPI_MINLOC) return Op::min;
  if (op == MPI_PROD) return Op::product;
  if (op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR) return Op::logical;
  if (op == MPI_BAND || op == MPI_BOR || op == MPI_BXOR) return Op::bitwise;
  int commutes = 0;
  PMPI_Op_commutative(op, &commutes);
  return commutes != 0 ? Op::user : Op::noncommutative;
}

CallKind kind_of(Collective collective, std::int64_t count, MPI_Datatype type, MPI_Op op) {
  CallKind kind{.collective = collective, .op = op_of(op)};
  // Some libraries let an empty call have no type.
  if (type == MPI_DATATYPE_NULL) return kind;
  MPI_Count width = 0;
  PMPI_Type_size_x(type, &width);
  kind.bytes = count * width;
  // A derived type's handle may come back as another derived type's, never as a named one's.
  thread_local std::pair<MPI_Datatype, ElementKind> latest(MPI_DATATYPE_NULL, ElementKind::none);
  if (latest.first != type) latest = {type, element_of(type)};
  kind.element = latest.second;
  if (kind.element != ElementKind::derived) kind.element_bytes = static_cast<std::uint8_t>(width);
  return kind;
}

}  // namespace collcast::profiler
