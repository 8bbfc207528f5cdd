#pragma once

#include <string>
#include <string_view>

namespace collcast {

/// Replaces `path` with `text`, or throws and leaves it as it was. A device or pipe is written in
/// place.
void write_whole_file(const std::string& path, std::string_view text);

/// Throws now if `write_whole_file` would fail for want of a folder or permission.
void require_writable(const std::string& path);

/// Throws if writing `output` would replace the file `input`, under any of its names.
void require_separate(const std::string& output, const std::string& input);

}  // namespace collcast
