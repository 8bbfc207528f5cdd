#include "models/atomic_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>

#include "models/error.hpp"
#include "models/scratch_file.hpp"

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

fs::path target_of(const std::string& path) { return fs::weakly_canonical(fs::absolute(path)); }

std::string draft_path(const std::string& path) {
  return target_of(path).string() + "." + std::to_string(getpid()) + ".tmp";
}

/// A stream that is closed with its owner.
using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// Returns the system's error, or 0. A network file system may report a full disk only on a sync.
int write_through(const File& file, std::string_view text, bool syncs) {
  const bool is_written = std::fwrite(text.data(), 1, text.size(), file.get()) == text.size() &&
                          std::fflush(file.get()) == 0 &&
                          (!syncs || fsync(fileno(file.get())) == 0);
  return is_written ? 0 : errno;
}

int write_named(const std::string& path, std::string_view text, bool syncs) {
  const File file(std::fopen(path.c_str(), "wb"), std::fclose);
  return file ? write_through(file, text, syncs) : errno;
}

/// A file that gets its name only once it is whole leaves nothing behind even on SIGKILL. Network
/// file systems have no such files, and there it has its name from the start.
int write_draft(const fs::path& draft, std::string_view text) {
  constexpr mode_t anyone = 0666;
  const int descriptor =
      open(draft.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, anyone);
  if (const File nameless{fdopen(descriptor, "wb"), std::fclose}) {
    if (const int failure = write_through(nameless, text, true)) return failure;
    const std::string handle = "/proc/self/fd/" + std::to_string(fileno(nameless.get()));
    if (linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) == 0) return 0;
  }
  return write_named(draft, text, true);
}

}  // namespace

void require_writable(const std::string& path) {
  if (is_special(path)) return;
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw write_error(path, EISDIR);
  if (access(fs::absolute(path).parent_path().c_str(), W_OK) != 0) throw write_error(path, errno);
}

void require_room(const std::string& path, std::size_t bytes) {
  require_writable(path);
  std::error_code ignored;
  if (fs::is_character_file(path, ignored)) {
    const File device(std::fopen(path.c_str(), "wb"), std::fclose);
    if (!device || write(fileno(device.get()), "", 0) < 0) throw write_error(path, errno);
  }
  if (is_special(path)) return;
  // A file system that compresses would take no room for a run of equal bytes.
  std::string filling(bytes, ' ');
  std::ranges::generate(filling, std::minstd_rand(std::random_device()()));
  const ScratchFile draft(draft_path(path));
  if (const int failure = write_draft(draft.path(), filling)) throw write_error(path, failure);
}

std::string rescue(const std::string& path, std::string_view text) {
  std::error_code ignored;
  const std::string ending = "-" + fs::path(path).filename().string();
  std::string kept = (fs::temp_directory_path(ignored) / "collcast-XXXXXX").string() + ending;
  if (const File file{fdopen(mkstemps(kept.data(), static_cast<int>(ending.size())), "wb"),
                      std::fclose}) {
    if (write_through(file, text, true) == 0) return kept;
    fs::remove(kept, ignored);
  }
  (void)write_through({stdout, std::fflush}, text, false);
  return "standard output";
}

void write_or_rescue(const std::string& path, std::string_view text) {
  try {
    write_whole_file(path, text);
  } catch (const Error& error) {
    throw Error(std::string(error.what()) + ". The result is not lost: it was written to " +
                rescue(path, text));
  }
}

void require_separate(const std::string& output, const std::string& input) {
  std::error_code missing;
  if (fs::is_regular_file(input, missing) && fs::equivalent(input, output, missing))
    throw Error(output +
                " is an input of this command, and would be lost; write to another file, or add "
                "--overwrite");
}

void write_whole_file(const std::string& path, std::string_view text) {
  require_writable(path);
  if (is_special(path)) {
    if (const int failure = write_named(path, text, false)) throw write_error(path, failure);
    return;
  }
  const fs::path target = target_of(path);
  const ScratchFile draft(draft_path(path));
  std::error_code failure(write_draft(draft.path(), text), std::generic_category());
  std::error_code ignored;
  if (fs::exists(target, ignored))
    fs::permissions(draft.path(), fs::status(target).permissions(), ignored);
  if (!failure) fs::rename(draft.path(), target, failure);
  if (failure) throw write_error(path, failure.value());
}

}  // namespace collcast
