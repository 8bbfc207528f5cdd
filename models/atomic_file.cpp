#include "models/atomic_file.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "models/error.hpp"

namespace collcast {
namespace {

namespace fs = std::filesystem;

Error write_error(const std::string& path, int code) {
  return Error{"cannot write " + path + ": " + std::generic_category().message(code) +
               "; nothing was changed. Mend that, or name another file with -o"};
}

bool is_special(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

}  // namespace

void require_writable(const std::string& path) {
  if (is_special(path)) return;
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw write_error(path, EISDIR);
  if (access(fs::absolute(path).parent_path().c_str(), W_OK) != 0) throw write_error(path, errno);
}

void write_whole_file(const std::string& path, std::string_view text) {
  require_writable(path);
  const bool in_place = is_special(path);
  const std::string target = in_place ? path : fs::weakly_canonical(path).string();
  const std::string draft = in_place ? path : target + "." + std::to_string(getpid()) + ".tmp";
  std::ofstream file(draft, std::ios::binary);
  file << text;
  file.close();
  std::error_code failure(file ? 0 : errno, std::generic_category());
  if (!in_place) {
    std::error_code ignored;
    if (fs::exists(target, ignored))
      fs::permissions(draft, fs::status(target).permissions(), ignored);
    if (!failure) fs::rename(draft, target, failure);
    if (failure) fs::remove(draft, ignored);
  }
  if (failure) throw write_error(path, failure.value());
}

}  // namespace collcast
