#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "models/error.hpp"
#include "tests/fuzz/readers.hpp"

namespace collcast::fuzz {
namespace {

TEST_CASE("each kept input is read, or refused with an error if its name says so") {
  for (const auto& reader : readers()) {
    for (const auto& file :
         std::filesystem::directory_iterator(COLLCAST_FUZZ_INPUTS "/" + reader.first)) {
      CAPTURE(file.path().string());
      std::ostringstream text;
      text << std::ifstream(file.path(), std::ios::binary).rdbuf();
      if (file.path().filename().string().starts_with("refused-")) {
        CHECK_THROWS_AS(reader.second(text.str()), Error);
      } else {
        CHECK_NOTHROW(reader.second(text.str()));
      }
    }
  }
}

}  // namespace
}  // namespace collcast::fuzz
