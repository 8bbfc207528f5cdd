#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "models/error.hpp"
#include "models/units.hpp"

namespace collcast {

constexpr Bytes max_file_bytes = 256 * mebibyte;

/// A text file's content as UTF-8, without any byte-order mark. It may be gzipped, or UTF-16.
/// Throws if it is missing, empty, too large or not text.
std::string read_text_file(const std::string& path, Bytes limit_bytes = max_file_bytes);

/// By iconv's names of encodings. The result may be at most half as long again.
std::string recoded(std::string bytes, const char* from, const char* to, const SourceLine& where);

/// Without a terminal's colour codes, and with plain spaces for a web page's no-break ones.
std::string without_styling(std::string_view text);

/// The first letter that is not blank, in a comment of C's kind, or in a Markdown fence; else 0.
char opening_of(std::string_view text);

/// Views of the lines of `text`, which may end in LF, CRLF or CR.
std::vector<std::string_view> lines_of(std::string_view text);

/// Views of the words of `line`, between any of `separators`.
std::vector<std::string_view> words_of(std::string_view line, std::string_view separators = " \t");

/// Users' text as it may stand in a terminal, a comment or a table cell: one line, with no control
/// codes.
std::string printable(std::string_view text);

}  // namespace collcast
