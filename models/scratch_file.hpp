#pragma once

#include <string>

namespace collcast {

/// The name of a file that must not outlast its use. It is removed with this object, or by
/// `remove_all` when the program is stopped first.
class ScratchFile {
 public:
  explicit ScratchFile(std::string path);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  [[nodiscard]] const std::string& path() const { return path_; }

  /// Safe in a signal handler.
  static void remove_all();

 private:
  std::string path_;
};

}  // namespace collcast
