#pragma once

#include <string>
#include <unordered_set>
#include <vector>

namespace collcast {

/// `add_once` for each of `more`, in linear time.
inline void add_new(std::vector<std::string>& notes, const std::vector<std::string>& more) {
  if (more.empty()) return;
  std::unordered_set<std::string> known(notes.begin(), notes.end());
  for (const std::string& note : more) {
    if (known.insert(note).second) notes.push_back(note);
  }
}

}  // namespace collcast
