#include "models/atomic_file.hpp"

#include <unistd.h>

#include <cstdio>
#include <filesystem>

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

/// Returns the system's error, or 0. A network file system may report a full disk only on a sync.
int write_through(const std::string& path, std::string_view text, bool syncs) {
  std::FILE* const file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) return errno;
  const bool is_written = std::fwrite(text.data(), 1, text.size(), file) == text.size() &&
                          std::fflush(file) == 0 && (!syncs || fsync(fileno(file)) == 0);
  const int failure = is_written ? 0 : errno;
  return std::fclose(file) == 0 || failure != 0 ? failure : errno;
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
  if (is_special(path)) {
    if (const int failure = write_through(path, text, false)) throw write_error(path, failure);
    return;
  }
  const fs::path target = fs::weakly_canonical(path);
  const std::string draft = target.string() + "." + std::to_string(getpid()) + ".tmp";
  std::error_code failure(write_through(draft, text, true), std::generic_category());
  std::error_code ignored;
  if (fs::exists(target, ignored))
    fs::permissions(draft, fs::status(target).permissions(), ignored);
  if (!failure) fs::rename(draft, target, failure);
  if (!failure) return;
  fs::remove(draft, ignored);
  throw write_error(path, failure.value());
}

}  // namespace collcast
