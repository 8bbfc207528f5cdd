#pragma once

#include <dlfcn.h>
#include <mpi.h>

#include <tuple>

#include "probes/profiler/recorder.hpp"

// Every binding of Fortran ends in a C function, under the name MPI_X in some libraries and PMPI_X
// in others. Both names are therefore replaced, and only a thread's outermost call is counted.
namespace collcast::profiler {

class Nesting {
 public:
  Nesting() { ++depth_; }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

  [[nodiscard]] static bool is_outermost() { return depth_ == 1; }
  /// Null unless the present call is to be counted.
  [[nodiscard]] static Recorder* recorder() {
    return is_outermost() ? Recorder::active.load() : nullptr;
  }

 private:
  static inline thread_local int depth_ = 0;
};

template <typename Function>
struct Signature;
template <typename... Parameters>
struct Signature<int(Parameters...)> {
  using List = std::tuple<Parameters...>;
};
/// The types come from the library's own header, so they are right for every version of it.
template <typename Function, std::size_t index>
using Argument = std::tuple_element_t<index, typename Signature<Function>::List>;

}  // namespace collcast::profiler

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define PARAMETERS_1(F) Argument<decltype(F), 0> a0
#define PARAMETERS_2(F) PARAMETERS_1(F), Argument<decltype(F), 1> a1
#define PARAMETERS_3(F) PARAMETERS_2(F), Argument<decltype(F), 2> a2
#define PARAMETERS_4(F) PARAMETERS_3(F), Argument<decltype(F), 3> a3
#define PARAMETERS_5(F) PARAMETERS_4(F), Argument<decltype(F), 4> a4
#define PARAMETERS_6(F) PARAMETERS_5(F), Argument<decltype(F), 5> a5
#define PARAMETERS_7(F) PARAMETERS_6(F), Argument<decltype(F), 6> a6
#define PARAMETERS_8(F) PARAMETERS_7(F), Argument<decltype(F), 7> a7
#define PARAMETERS_9(F) PARAMETERS_8(F), Argument<decltype(F), 8> a8
#define PARAMETERS_10(F) PARAMETERS_9(F), Argument<decltype(F), 9> a9
#define PARAMETERS_11(F) PARAMETERS_10(F), Argument<decltype(F), 10> a10
#define PARAMETERS_12(F) PARAMETERS_11(F), Argument<decltype(F), 11> a11
#define PARAMETERS_13(F) PARAMETERS_12(F), Argument<decltype(F), 12> a12
#define ARGUMENTS_1 a0
#define ARGUMENTS_2 ARGUMENTS_1, a1
#define ARGUMENTS_3 ARGUMENTS_2, a2
#define ARGUMENTS_4 ARGUMENTS_3, a3
#define ARGUMENTS_5 ARGUMENTS_4, a4
#define ARGUMENTS_6 ARGUMENTS_5, a5
#define ARGUMENTS_7 ARGUMENTS_6, a6
#define ARGUMENTS_8 ARGUMENTS_7, a7
#define ARGUMENTS_9 ARGUMENTS_8, a8
#define ARGUMENTS_10 ARGUMENTS_9, a9
#define ARGUMENTS_11 ARGUMENTS_10, a10
#define ARGUMENTS_12 ARGUMENTS_11, a11
#define ARGUMENTS_13 ARGUMENTS_12, a12

#define REPLACE_AS(symbol, function, arity, handler)                                           \
  extern "C" int symbol(PARAMETERS_##arity(function)) {                                        \
    static const auto next = reinterpret_cast<decltype(&function)>(dlsym(RTLD_NEXT, #symbol)); \
    static Counter counter(#function);                                                         \
    const Nesting nesting;                                                                     \
    return handler(counter, next, ARGUMENTS_##arity);                                          \
  }

/// Sends MPI_`name` and PMPI_`name` to `handler(counter, the library's function, arguments...)`.
#define REPLACE(name, arity, handler)                \
  REPLACE_AS(MPI_##name, MPI_##name, arity, handler) \
  REPLACE_AS(PMPI_##name, MPI_##name, arity, handler)

/// The same for a function that has a twin for large counts since MPI 4.
#if MPI_VERSION >= 4
#define REPLACE_SIZED(name, arity, handler) \
  REPLACE(name, arity, handler) REPLACE(name##_c, arity, handler)
#else
#define REPLACE_SIZED(name, arity, handler) REPLACE(name, arity, handler)
#endif
// NOLINTEND(bugprone-macro-parentheses)
