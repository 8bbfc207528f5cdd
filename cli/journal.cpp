#include "cli/journal.hpp"

#include <filesystem>

#include "models/files/json.hpp"
#include "models/files/measurement_file.hpp"
#include "models/files/text_file.hpp"
#include "probes/logs/import.hpp"

namespace collcast::cli {

Journal::Journal(std::string path, const std::string& job) : path_(std::move(path)) {
  const std::string heading = "collcast journal of " + printable(job);
  std::error_code missing;
  const bool exists = std::filesystem::file_size(path_, missing) > 0 && !missing;
  std::string text = exists ? read_text_file(path_) : "";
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
  if (exists) std::filesystem::resize_file(path_, text.size());
  file_.open(path_, std::ios::app);
  if (lines.empty()) append(heading + "\n");
}

Journal::~Journal() {
  if (std::ranges::all_of(stages_,
                          [](const auto& stage) { return stage.second.measurements.empty(); }))
    remove();
}

void Journal::append(const std::string& line) {
  if (!(file_ << line << std::flush))
    throw Error("cannot write " + path_ +
                "; is the disk full, or the folder read-only? Mend that, and the same command goes "
                "on from here");
}

void Journal::save(const std::string& stage, const MeasurementSet& part) {
  append(stage + " " + to_text(measurements_to_json(part), -1));
  merge_into(stages_[stage], part);
}

void Journal::remove() noexcept {
  file_.close();
  std::error_code ignored;
  std::filesystem::remove(path_, ignored);
}

}  // namespace collcast::cli
