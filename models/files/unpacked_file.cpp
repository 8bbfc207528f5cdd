#include "models/files/unpacked_file.hpp"

#include <zlib.h>

#include <algorithm>
#include <filesystem>

#include "models/error.hpp"

namespace collcast {

UnpackedFile::UnpackedFile(std::string path)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe"), gzclose) {
  if (!file_)
    throw InputError({path_}, "cannot read it: " + std::generic_category().message(errno));
}

UnpackedFile::int_type UnpackedFile::underflow() {
  const int count = gzread(file_.get(), chunk_.data(), static_cast<unsigned>(chunk_.size()));
  if (count > 0) {
    setg(chunk_.data(), chunk_.data(), chunk_.data() + count);
    return traits_type::to_int_type(chunk_[0]);
  }
  int fault = Z_OK;
  gzerror(file_.get(), &fault);
  if (fault == Z_ERRNO)
    throw InputError({path_}, "cannot read it: " + std::generic_category().message(errno));
  if (fault != Z_OK) throw InputError({path_}, "this gzip file is damaged or cut short");
  return traits_type::eof();
}

std::vector<std::string> files_in_folder(const std::string& path) {
  std::vector<std::string> files;
  if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) return files;
  for (std::filesystem::recursive_directory_iterator entry(path); entry != end(entry); ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      files.push_back(entry->path());
    }
    if (files.size() > max_files_in_a_folder)
      throw InputError({path}, "the folder holds more files than the limit of " +
                                   std::to_string(max_files_in_a_folder));
  }
  if (files.empty()) throw InputError({path}, "the folder is empty");
  std::ranges::sort(files);
  return files;
}

}  // namespace collcast
