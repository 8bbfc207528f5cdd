#include "models/files/text_file.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "models/files/unpacked_file.hpp"
#include "models/names.hpp"

namespace collcast {
namespace {

bool is_utf16(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

}  // namespace

std::string read_text_file(const std::string& path, Bytes limit_bytes) {
  const SourceLine whole{path};
  std::error_code unknown;
  if (std::filesystem::is_directory(path, unknown))
    throw InputError(whole, "this is a folder, not a file");
  UnpackedFile file(path);
  const auto require_within_limit = [&](std::uintmax_t size) {
    if (size > static_cast<std::uintmax_t>(limit_bytes))
      throw InputError(whole, "the file is above the limit of " + format_bytes(limit_bytes));
  };
  std::string text;
  if (const std::uintmax_t size = std::filesystem::file_size(path, unknown); !unknown) {
    require_within_limit(size);
    text.reserve(size);
  }
  // Neither a pipe nor a packed file has a size to check beforehand.
  std::array<char, 1 << 16> chunk{};
  while (const std::streamsize count = file.sgetn(chunk.data(), chunk.size())) {
    text.append(chunk.data(), static_cast<std::size_t>(count));
    if (!is_utf16(text) && text.substr(0, 64).find('\0') != std::string::npos)
      throw InputError(whole, "this is not UTF-8 text; unpack it, or save it as UTF-8 or CSV");
    require_within_limit(text.size());
  }
  if (is_utf16(text)) text = recoded(std::move(text), "UTF-16", "UTF-8", whole);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (trim(text).empty()) throw InputError(whole, "the file is empty");
  return text;
}

std::string recoded(std::string bytes, const char* from, const char* to, const SourceLine& where) {
  std::string result(bytes.size() * 3 / 2, '\0');
  char* source = bytes.data();
  char* target = result.data();
  std::size_t unread = bytes.size();
  std::size_t room = result.size();
  iconv_t converter = iconv_open(to, from);
  iconv(converter, &source, &unread, &target, &room);
  iconv_close(converter);
  if (unread > 0)
    throw InputError(where, std::string("this ") + from + " text is damaged or cut short");
  result.resize(result.size() - room);
  return result;
}

std::string without_styling(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    if (text.starts_with("\x1B[")) {
      text.remove_prefix(std::min(text.find_first_not_of("0123456789;", 2), text.size() - 1) + 1);
    } else if (text.starts_with("\xC2\xA0")) {
      plain += ' ';
      text.remove_prefix(2);
    } else {
      plain += text[0];
      text.remove_prefix(1);
    }
  }
  return plain;
}

char opening_of(std::string_view text) {
  for (text = trim(text);
       text.starts_with("//") || text.starts_with("/*") || text.starts_with("```");) {
    const std::string_view end = text[1] == '*' ? "*/" : "\n";
    text = trim(text.substr(std::min(text.find(end, 2), text.size() - end.size()) + end.size()));
  }
  return text.empty() ? '\0' : text[0];
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  lines.reserve(static_cast<std::size_t>(std::ranges::count(text, '\n')) + 1);
  while (!text.empty()) {
    const auto end = static_cast<std::size_t>(
        std::ranges::find_if(text, [](char letter) { return letter == '\n' || letter == '\r'; }) -
        text.begin());
    lines.push_back(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
  }
  return lines;
}

std::vector<std::string_view> words_of(std::string_view line, std::string_view separators) {
  std::vector<std::string_view> words;
  for (std::size_t begin = line.find_first_not_of(separators); begin != std::string_view::npos;) {
    const std::size_t end = line.find_first_of(separators, begin);
    words.push_back(line.substr(begin, end - begin));
    begin = line.find_first_not_of(separators, end);
  }
  return words;
}

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(
      shown, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, ' ');
  return shown;
}

}  // namespace collcast
