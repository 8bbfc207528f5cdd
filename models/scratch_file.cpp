#include "models/scratch_file.hpp"

#include <unistd.h>

#include <array>
#include <atomic>

namespace collcast {
namespace {

/// A signal handler can take no lock, so the names stand in a fixed row. A command has a few at
/// once.
std::array<std::atomic<const char*>, 16> scratch_paths;

void replace_scratch_path(const char* before, const char* after) {
  for (std::atomic<const char*>& slot : scratch_paths) {
    if (const char* expected = before; slot.compare_exchange_strong(expected, after)) return;
  }
}

}  // namespace

ScratchFile::ScratchFile(std::string path) : path_(std::move(path)) {
  replace_scratch_path(nullptr, path_.c_str());
}

ScratchFile::~ScratchFile() {
  unlink(path_.c_str());
  replace_scratch_path(path_.c_str(), nullptr);
}

void ScratchFile::remove_all() {
  for (const std::atomic<const char*>& slot : scratch_paths) {
    if (const char* const path = slot) unlink(path);
  }
}

}  // namespace collcast
