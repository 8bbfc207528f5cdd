#pragma once

#include "probes/profiler/steering/steered_call.hpp"
#include "probes/profiler/steering/team.hpp"
#include "probes/profiler/steering/typed_buffer.hpp"

namespace collcast::profiler {

/// One blocking call, served by one of our schedules. Every rank of the team makes one.
class Service {
 public:
  Service(const Channel& channel, Team& team, const SteeredCall& call, const Choice& choice);

  /// Returns MPI's error code, and calls no error handler.
  [[nodiscard]] int run() const;

  /// If there is one, the call must go to the library.
  std::optional<PassedOn> obstacle;

 private:
  [[nodiscard]] Team::Prepared prepare(const Call& call) const;
  [[nodiscard]] Team::Prepared prepare_allgatherv() const;
  [[nodiscard]] int perform(const Actions& actions, const std::array<char*, 3>& areas,
                            Word* requests) const;
  [[nodiscard]] int run_alltoallv() const;
  /// Between the caller's receive buffer and its packed form.
  [[nodiscard]] int convert_result(char* packed, bool packs) const;

  const Channel& channel_;
  Team& team_;
  const SteeredCall& call_;
  const Choice& choice_;
  Shape sent_;
  Shape received_;
  Bytes unit_ = 1;  ///< The length of a schedule's element.
  /// In place, the input is at home in the result, unless the result will be written over it.
  bool is_input_in_result_ = false;
  /// For an Allgatherv: where each member's block starts in the packed result, and then its length.
  std::vector<Bytes> packed_starts_;
  std::shared_ptr<const Team::Prepared> prepared_;
};

}  // namespace collcast::profiler
