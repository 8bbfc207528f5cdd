// libFuzzer's entry; scripts/fuzz builds and runs it.

#include <array>
#include <cstdlib>
#include <random>

#include "models/error.hpp"
#include "tests/fuzz/readers.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t count) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
  static const auto& read = collcast::fuzz::readers().at(std::getenv("COLLCAST_READER"));
  try {
    read({bytes, count});
  } catch (const collcast::Error&) {
    return 0;  // A refusal is a right answer.
  }
  return 0;
}

extern "C" std::size_t LLVMFuzzerMutate(char* bytes, std::size_t count, std::size_t room);

/// Changed bytes seldom leave a file well formed, so half the time a number becomes an extreme one.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* bytes, std::size_t count, std::size_t room,
                                               unsigned seed) {
  constexpr std::array extremes = {"0",
                                   "1",
                                   "2",
                                   "3",
                                   "7",
                                   "-1",
                                   "0.5",
                                   "1e-9",
                                   "1e-300",
                                   "5e-324",
                                   "1025",
                                   "1e11",
                                   "1e15",
                                   "-1e15",
                                   "1e308",
                                   "nan",
                                   "inf",
                                   "16777216",
                                   "16777217",
                                   "2147483647",
                                   "4294967296",
                                   "274877906944",
                                   "9223372036854775807"};
  std::minstd_rand dice(seed);
  std::string text(bytes, count);
  const std::size_t digit = text.find_first_of("0123456789", dice() % (count + 1));
  if (digit == std::string::npos || dice() % 2 == 0) return LLVMFuzzerMutate(bytes, count, room);
  const std::size_t begin = text.find_last_not_of("0123456789.-", digit) + 1;
  text.replace(begin, text.find_first_not_of("0123456789.e-", digit) - begin,
               extremes.at(dice() % extremes.size()));
  return text.copy(bytes, room);
}
