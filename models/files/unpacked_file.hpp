#pragma once

#include <array>
#include <memory>
#include <streambuf>
#include <string>
#include <vector>

struct gzFile_s;

namespace collcast {

/// A file's bytes as a stream, unpacked if gzip made it. Reading throws if it is damaged.
class UnpackedFile : public std::streambuf {
 public:
  explicit UnpackedFile(std::string path);

 protected:
  int_type underflow() override;

 private:
  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::array<char, 1 << 16> chunk_{};
};

constexpr std::size_t max_files_in_a_folder = 20'000;

/// The files in a folder and below it, by name, without the hidden ones. Nothing if it is no
/// folder.
std::vector<std::string> files_in_folder(const std::string& path);

}  // namespace collcast
