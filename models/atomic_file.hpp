#pragma once

#include <string>
#include <string_view>

namespace collcast {

/// Replaces `path` with `text`, or throws and leaves it as it was. A device or pipe is written in
/// place.
void write_whole_file(const std::string& path, std::string_view text);

/// Throws now if `write_whole_file` would fail for want of a folder or permission.
void require_writable(const std::string& path);

/// The same, and also if `bytes` do not fit there now. It finds out by writing them.
void require_room(const std::string& path, std::size_t bytes);

/// Keeps `text`, which was meant for `path`, in the folder for temporary files or else on standard
/// output. Returns where, in words.
std::string rescue(const std::string& path, std::string_view text);

/// As `write_whole_file`, for what took a run on the cluster to make: the error of a failed write
/// says where it was kept in place of `path`.
void write_or_rescue(const std::string& path, std::string_view text);

/// Throws if writing `output` would replace the file `input`, under any of its names.
void require_separate(const std::string& output, const std::string& input);

}  // namespace collcast
