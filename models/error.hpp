#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

namespace collcast {

/// A fault the user can mend: bad input, bad usage, or a failed launch or write.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct SourceLine {
  std::string file;
  std::size_t number = 0;  ///< From 1; 0 stands for the file as a whole.

  [[nodiscard]] std::string text() const {
    return number == 0 ? file : file + ":" + std::to_string(number);
  }
};

class InputError : public Error {
 public:
  InputError(const SourceLine& where, const std::string& cause)
      : Error(where.text() + ": " + cause) {}
};

}  // namespace collcast
