#include "cli/launching/journal.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "models/files/json.hpp"
#include "models/files/measurement_file.hpp"
#include "models/files/text_file.hpp"
#include "probes/logs/import.hpp"

namespace collcast::cli {

Journal::Journal(std::string path, const std::string& job) : path_(std::move(path)) {
  const std::string heading = "collcast journal of " + printable(job);
  open_alone();
  // Closing any other stream on the file would give up the lock.
  std::string text(std::filesystem::file_size(path_), ' ');
  text.resize(std::fread(text.data(), 1, text.size(), file_.get()));
  // A run that was killed may have left half a line.
  text.resize(text.rfind('\n') + 1);
  const std::vector<std::string_view> lines = lines_of(text);
  if (!lines.empty() && lines[0] != heading)
    throw InputError(
        {path_, 1},
        "this is left from a run with another launcher; repeat that run, or remove the file");
  for (std::size_t index = 1; index < lines.size(); ++index) {
    const std::size_t space = lines[index].find(' ');
    const MeasurementSet part =
        parse_measurements(lines[index].substr(space + 1), SourceLine{path_, index + 1}.text());
    resumed_ += part.measurements.size();
    merge_into(stages_[std::string(lines[index].substr(0, space))], part);
  }
  std::filesystem::resize_file(path_, text.size());
  (void)std::fseek(file_.get(), 0, SEEK_END);
  if (lines.empty()) append(heading + "\n");
}

// A record lock works across NFS, and no child inherits it, so it ends the moment that we do.
void Journal::open_alone() {
  for (struct stat opened{}; opened.st_nlink == 0; fstat(fileno(file_.get()), &opened)) {
    file_.reset(std::fopen(path_.c_str(), "a+e"));
    if (!file_)
      throw Error("cannot write " + path_ + ": " + std::generic_category().message(errno));
    // Some parallel file systems have no locks, and fail in other ways.
    if (lockf(fileno(file_.get()), F_TLOCK, 0) != 0 && (errno == EACCES || errno == EAGAIN))
      throw Error("another tune is running with the same -o, and has locked " + path_ +
                  "; wait for it, or name another file with -o");
  }
  (void)std::fseek(file_.get(), 0, SEEK_SET);
}

Journal::~Journal() {
  if (std::ranges::all_of(stages_,
                          [](const auto& stage) { return stage.second.measurements.empty(); }))
    remove();
}

void Journal::append(const std::string& line) {
  if (std::fputs(line.c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0)
    throw Error("cannot write " + path_ +
                "; is the disk full, or the folder read-only? Mend that, and the same command goes "
                "on from here");
}

void Journal::save(const std::string& stage, const MeasurementSet& part) {
  append(stage + " " + to_text(measurements_to_json(part), -1));
  merge_into(stages_[stage], part);
}

void Journal::remove() noexcept {
  // Once the lock is given up, the name may be another command's.
  if (file_) unlink(path_.c_str());
  file_.reset();
}

}  // namespace collcast::cli
