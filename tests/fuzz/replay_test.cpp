#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "models/error.hpp"
#include "tests/fuzz/readers.hpp"

namespace collcast::fuzz {
namespace {

/// By file name.
std::map<std::string, std::string> kept_inputs(const std::string& reader) {
  std::map<std::string, std::string> inputs;
  for (const auto& file : std::filesystem::directory_iterator(COLLCAST_FUZZ_INPUTS "/" + reader)) {
    std::ostringstream text;
    text << std::ifstream(file.path(), std::ios::binary).rdbuf();
    inputs[file.path().filename()] = text.str();
  }
  return inputs;
}

/// Cuts the text short, or drops, repeats or replaces a piece of it.
std::string damaged(std::string text, std::mt19937& dice) {
  constexpr std::array pieces = {"-1", "0", "1e308", "nan", "\n", " ", "\"", "\xFF"};
  const std::size_t place = dice() % (text.size() + 1);
  const std::size_t length = dice() % 12;
  switch (dice() % 4) {
    case 0:
      return text.substr(0, place);
    case 1:
      return text.erase(place, length);
    case 2:
      return text.insert(place, text.substr(dice() % (text.size() + 1), 5 * length));
    default:
      return text.replace(place, length / 4, pieces.at(dice() % pieces.size()));
  }
}

TEST_CASE("each kept input is read, or refused with an error if its name says so") {
  for (const auto& reader : readers()) {
    for (const auto& input : kept_inputs(reader.first)) {
      CAPTURE(reader.first);
      CAPTURE(input.first);
      if (input.first.starts_with("refused-")) {
        CHECK_THROWS_AS(reader.second(input.second), Error);
      } else {
        CHECK_NOTHROW(reader.second(input.second));
      }
    }
  }
}

TEST_CASE("a damaged input is read, or refused with an error") {
  for (const auto& reader : readers()) {
    // These go on to fit or to select, which takes too long to repeat here.
    if (reader.first == "api" || reader.first == "csv" || reader.first == "measurements") continue;
    for (const auto& input : kept_inputs(reader.first)) {
      std::mt19937 dice(input.second.size());
      for (int round = 0; round < 20; ++round) {
        const std::string text = damaged(input.second, dice);
        CAPTURE(text);
        try {
          reader.second(text);
        } catch (const Error& error) {
          CHECK_FALSE(std::string_view(error.what()).empty());
        }
      }
    }
  }
}

}  // namespace
}  // namespace collcast::fuzz
