#pragma once

#include <tuple>

#include "probes/profiler/clock.hpp"
#include "probes/profiler/large_counts.hpp"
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

/// Null unless the present call is to be traced.
inline Tracer* present_tracer() {
  const Recorder* const recorder = Nesting::recorder();
  return recorder == nullptr ? nullptr : recorder->tracer.get();
}

/// Makes the call. If it is to be counted, `count` gets its times. If it succeeds and is to be
/// traced, `trace` gets the tracer.
int observe(const auto& call, const auto& count, const auto& trace) {
  const Recorder* const recorder = Nesting::recorder();
  if (recorder == nullptr) return call();
  Tracer* const tracer = recorder->tracer.get();
  CallTimes times = tracer == nullptr ? CallTimes{local_s()} : tracer->enter();
  const int status = call();
  times.left_s = local_s();
  // Another thread may have called MPI_Finalize by now.
  if (Nesting::recorder() == nullptr) return status;
  count(times, status);
  if (tracer != nullptr && status == 0) {
    const Tracer::Turn turn(*tracer, times);
    trace(*tracer);
  }
  return status;
}

/// For a function that the profile counts by its name.
int observe_as(Counter& counter, const auto& call, const auto& trace) {
  return observe(
      call, [&](const CallTimes& times, int) { counter.add(times.left_s - times.entered_s); },
      trace);
}

/// The library's function. `Count` is the type of its counts.
template <typename Count>
class Next {
 public:
  static constexpr bool has_large_counts = sizeof(Count) > sizeof(int);

  /// For a twin with large counts, `plain_name` and `roles` are those of `NarrowedCounts`.
  explicit Next(const char* name, const char* plain_name = nullptr, const char* roles = nullptr)
      : function_(next_function(name)) {
    if (function_ != nullptr || plain_name == nullptr) return;
    function_ = next_function(plain_name);
    roles_ = roles;
  }

  template <typename... Words>
  int operator()(Words... words) const {
    constexpr int count_error = 2;  // MPI_ERR_COUNT, in every library.
    const auto function = reinterpret_cast<int (*)(Words...)>(function_);
    if (function == nullptr) return count_error;
    if (roles_ == nullptr) return function(words...);
    std::array<Word, sizeof...(Words)> arguments = {words...};
    const NarrowedCounts counts(roles_, arguments);
    return counts.fit() ? std::apply(function, arguments) : count_error;
  }

  [[nodiscard]] void* address() const { return function_; }

 private:
  void* function_;
  const char* roles_ = nullptr;
};

}  // namespace collcast::profiler

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define WORDS_1(T) T a0
#define WORDS_2(T) WORDS_1(T), T a1
#define WORDS_3(T) WORDS_2(T), T a2
#define WORDS_4(T) WORDS_3(T), T a3
#define WORDS_5(T) WORDS_4(T), T a4
#define WORDS_6(T) WORDS_5(T), T a5
#define WORDS_7(T) WORDS_6(T), T a6
#define WORDS_8(T) WORDS_7(T), T a7
#define WORDS_9(T) WORDS_8(T), T a8
#define WORDS_10(T) WORDS_9(T), T a9
#define WORDS_11(T) WORDS_10(T), T a10
#define WORDS_12(T) WORDS_11(T), T a11

#define REPLACE_AS(symbol, function, arity, handler, Count, ...) \
  extern "C" int symbol(WORDS_##arity(Word)) {                   \
    static const Next<Count> next(__VA_ARGS__);                  \
    static Counter counter(#function);                           \
    const Nesting nesting;                                       \
    return handler(counter, next, WORDS_##arity());              \
  }

/// Sends MPI_`name` and PMPI_`name` to `handler(counter, the library's function, arguments...)`.
#define REPLACE(name, arity, handler)                                   \
  REPLACE_AS(MPI_##name, MPI_##name, arity, handler, int, "MPI_" #name) \
  REPLACE_AS(PMPI_##name, MPI_##name, arity, handler, int, "PMPI_" #name)

/// The same for a function's twin for large counts, whose arguments have these `roles`.
#define REPLACE_TWIN(name, arity, handler, roles)                                           \
  REPLACE_AS(MPI_##name##_c, MPI_##name, arity, handler, std::int64_t, "MPI_" #name "_c",   \
             "MPI_" #name, roles)                                                           \
  REPLACE_AS(PMPI_##name##_c, MPI_##name, arity, handler, std::int64_t, "PMPI_" #name "_c", \
             "PMPI_" #name, roles)

#define REPLACE_SIZED(name, arity, handler, roles) \
  REPLACE(name, arity, handler) REPLACE_TWIN(name, arity, handler, roles)
// NOLINTEND(bugprone-macro-parentheses)
