#pragma once

#include <cstdio>
#include <memory>

#include "models/measurement.hpp"

namespace collcast::cli {

/// Measurements saved one line at a time as they come, so that a run that is killed can go on.
class Journal {
 public:
  /// Takes up what an earlier run of the same `job` left at `path`; another job's journal is
  /// refused, and so is one that a running command has open.
  Journal(std::string path, const std::string& job);

  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  /// A journal with no measurement is not left behind.
  ~Journal();

  /// What has been saved under `stage`. It has provenance once a launch of that stage has finished.
  const MeasurementSet& saved(const std::string& stage) { return stages_[stage]; }
  void save(const std::string& stage, const MeasurementSet& part);
  [[nodiscard]] std::size_t resumed() const { return resumed_; }
  void remove() noexcept;

 private:
  void open_alone();
  void append(const std::string& line);

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::map<std::string, MeasurementSet> stages_;
  std::size_t resumed_ = 0;
};

}  // namespace collcast::cli
