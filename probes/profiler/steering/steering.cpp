#include "probes/profiler/steering/steering.hpp"

#include <cstdio>
#include <fstream>

#include "probes/profiler/clock.hpp"
#include "probes/profiler/record/settings.hpp"
#include "probes/profiler/steering/service.hpp"

namespace collcast::profiler {
namespace {

constexpr std::size_t most_outcomes = 1 << 14;

}  // namespace

void Steering::start() {
  const std::string path = setting(plan_variable);
  if (path.empty()) return;
  const ProgramMpi* const mpi = ProgramMpi::find();
  if (mpi == nullptr) {
    (void)std::fputs(
        "collcast: the plan is not used, since this MPI is neither Open MPI nor derived from "
        "MPICH\n",
        stderr);
    return;
  }
  // The plan is for the job that was launched. It is never deleted, since callbacks refer to it.
  if (!mpi->was_spawned()) active = new Steering(call_the_roll(*mpi, path));
}

Steering::Steering(Agreement agreed)
    : agreed_(std::move(agreed)), key_(mpi_.new_key([](Word, int, void* team, void*) {
        ++freed_teams_;
        delete static_cast<Team*>(team);
        return 0;
      })) {
  if (!agreed_.has_threads && !agreed_.has_gpus) controls_.emplace(mpi_, agreed_.plan);
  for (const PlanRule& rule : agreed_.plan.rules) watched_.set(Team::index_of(rule.call));
  if (agreed_.keeps_outcomes) watched_.set();
  // MPI_Finalize frees the attributes of MPI_COMM_SELF in reverse order, so this one goes last.
  const int last = mpi_.new_key([](Word, int, void* steering, void*) {
    static_cast<Steering*>(steering)->finish();
    return 0;
  });
  mpi_.set_attribute(mpi_.constant("comm_self", 0x44000001), last, this);
}

Team& Steering::team_of(Word communicator) {
  struct Recent {
    Word communicator;
    std::uint64_t as_of;
    Team* team;
  };
  thread_local std::array<Recent, 4> recent{};
  const std::uint64_t now = freed_teams_.load(std::memory_order_acquire);
  for (const Recent& each : recent) {
    if (each.communicator == communicator && each.as_of == now) return *each.team;
  }
  auto* team = static_cast<Team*>(mpi_.attribute(communicator, key_));
  if (team == nullptr)
    mpi_.set_attribute(communicator, key_, team = new Team(agreed_, communicator));
  std::shift_right(recent.begin(), recent.end(), 1);
  recent[0] = {communicator, now, team};
  return *team;
}

int Steering::carry_out(PlannedCall what, Signature signature, const CollectiveArguments& arguments,
                        const LibraryCall& library, Gap& gap) {
  const Word communicator = mpi_.handle(arguments.words.back());
  if (communicator == 0 || mpi_.is_null_communicator(communicator)) return library();
  is_inside_ = true;
  const std::unique_ptr<bool, void (*)(bool*)> leave(&is_inside_,
                                                     [](bool* flag) { *flag = false; });
  try {
    Team& team = team_of(communicator);
    const std::vector<const PlanRule*>& rules = team.rules_for(what);
    if (rules.empty() && !agreed_.keeps_outcomes) gap = {communicator, freed_teams_};
    if (rules.empty() && (!agreed_.keeps_outcomes || team.rank != 0 ||
                          (team.ranks < 2 && !mpi_.joins_two_groups(communicator))))
      return library();
    // Between two groups the arguments mean other things, so none is read.
    const SteeredCall call(channel_, what, team.seating ? signature : Signature::barrier, arguments,
                           team.rank, team.ranks);
    const auto rule = std::ranges::find_if(
        rules, [&](const PlanRule* each) { return each->bytes.holds(call.bytes); });
    if (rule == rules.end() && !agreed_.keeps_outcomes) {
      if (count_position(signature) > 0 && !call.obstacle) gap = gap_around(call, rules);
      return library();
    }
    CallOutcomes outcome{.passed_on =
                             !team.seating      ? PassedOn::other_group
                             : call.obstacle    ? call.obstacle
                             : agreed_.has_gpus ? PassedOn::gpu
                             : what.form == PlannedCall::Form::nonblocking && agreed_.has_threads
                                 ? PassedOn::threads
                             : rule == rules.end() ? std::optional(PassedOn::no_rule)
                                                   : std::nullopt};
    if (!outcome.passed_on)
      outcome.rule = static_cast<std::int32_t>(*rule - agreed_.plan.rules.data());
    const int status = outcome.passed_on ? library()
                       : what.form == PlannedCall::Form::nonblocking
                           ? steer(team, call, (*rule)->choices[0], outcome, library)
                           : serve(team, call, **rule, outcome, library);
    if (agreed_.keeps_outcomes && team.rank == 0) count(team, call, outcome);
    return status;
  } catch (const std::bad_alloc&) {
    channel_.call_error_handler(communicator, channel_.other_error);
    return channel_.other_error;
  }
}

Steering::Gap Steering::gap_around(const SteeredCall& call,
                                   const std::vector<const PlanRule*>& rules) const {
  const Word datatype = mpi_.handle(call.received.datatype);
  const Bytes width = mpi_.width_of(datatype);
  if (width == 0 || mpi_.combiner_of(datatype) != ProgramMpi::Combiner::named) return {};
  ByteInterval free;
  for (const PlanRule* const rule : rules) {
    if (rule->bytes.last < call.bytes) free.first = std::max(free.first, rule->bytes.last + 1);
    if (rule->bytes.first > call.bytes) free.last = std::min(free.last, rule->bytes.first - 1);
  }
  return {mpi_.handle(call.communicator), freed_teams_, datatype, ceil_div(free.first, width),
          free.last / width};
}

int Steering::serve(Team& team, const SteeredCall& call, const PlanRule& rule,
                    CallOutcomes& outcome, const LibraryCall& library) {
  Race* race = nullptr;
  if (rule.choices.size() > 1) {
    race = &team.races
                .try_emplace({&rule, LikeCalls::of(call.call, {}, call.bytes).from_bytes},
                             rule.choices.size())
                .first->second;
    outcome.choice = static_cast<std::int32_t>(race->next());
  }
  const Choice& choice = rule.choices[outcome.choice];
  std::optional<Service> service;
  outcome.passed_on = choice.is_default() ? PassedOn::by_rule
                                          : service.emplace(channel_, team, call, choice).obstacle;
  if (!outcome.passed_on) outcome.passed_on = team.agree(channel_, call.communicator);
  const auto run = [&] {
    if (outcome.passed_on) return library();
    const int status = service.value().run();
    if (status != 0) channel_.call_error_handler(call.communicator, status);
    return status;
  };
  if (race == nullptr || race->is_over() || outcome.passed_on == PassedOn::faulty) return run();

  // The ranks start together, so that waiting for a late one is not taken for the call's own time.
  mpi_.function("Barrier")(call.communicator);
  const double start_s = local_s();
  const int status = run();
  double time_us = 1e6 * (local_s() - start_s);
  channel_.allreduce(channel_.in_place, &time_us, 1, mpi_.constant("double", 0x4c00080b),
                     mpi_.constant("op_max", 0x58000001), call.communicator);
  race->record(time_us);
  outcome.times_us[outcome.timed++] = static_cast<float>(time_us);
  return status;
}

int Steering::steer(const Team& team, const SteeredCall& call, const Choice& choice,
                    CallOutcomes& outcome, const LibraryCall& library) const {
  const Controls::Setting* const setting = controls_.value().setting_for(choice);
  outcome.passed_on =
      choice.is_default() ? PassedOn::by_rule
      : setting == nullptr
          ? PassedOn::no_control
          : objection_to_steering({.collective = call.call.collective,
                                   .layout = {team.ranks},
                                   .count = call.sent.count,
                                   .op = call.op == 0 ? Op::sum : mpi_.op_of(call.op)});
  if (outcome.passed_on) return library();
  const Controls::Setting before = controls_.value().apply(*setting);
  const int status = library();
  controls_.value().apply(before);
  return status;
}

void Steering::count(const Team& team, const SteeredCall& call, CallOutcomes outcome) {
  outcome.calls = LikeCalls::of(
      call.call, team.seating ? team.seating->as_placed : Layout{team.ranks}, call.bytes);
  outcome.count = 1;
  outcome.bytes = {call.bytes, call.bytes};
  const std::scoped_lock lock(outcomes_lock_);
  if (const auto known = outcomes_.find(outcome.key()); known != outcomes_.end()) {
    known->second.add(outcome);
  } else if (outcomes_.size() < most_outcomes) {
    outcomes_.emplace(outcome.key(), outcome);
  }
}

void Steering::finish() {
  active = nullptr;
  if (controls_) controls_->close();
  if (!agreed_.keeps_outcomes) return;
  std::vector<CallOutcomes> all;
  all.reserve(outcomes_.size());
  for (const auto& entry : outcomes_) all.push_back(entry.second);
  // Up a binomial tree, with like rows merged on the way. No team is at work now, so any tag will
  // do.
  const int rank = mpi_.rank_in(channel_.world);
  const Word byte = mpi_.byte_type();
  for (int bit = 1; bit < mpi_.size_of(channel_.world); bit *= 2) {
    std::size_t rows = all.size();
    if ((rank & bit) != 0) {
      mpi_.function("Send")(&rows, static_cast<int>(sizeof rows), byte, rank - bit, 0,
                            channel_.world);
      mpi_.function("Send")(all.data(), static_cast<int>(rows * sizeof(CallOutcomes)), byte,
                            rank - bit, 0, channel_.world);
      return;
    }
    if (rank + bit >= mpi_.size_of(channel_.world)) continue;
    mpi_.function("Recv")(&rows, static_cast<int>(sizeof rows), byte, rank + bit, 0, channel_.world,
                          channel_.ignored_status);
    all.resize(all.size() + rows);
    mpi_.function("Recv")(all.data() + all.size() - rows,
                          static_cast<int>(rows * sizeof(CallOutcomes)), byte, rank + bit, 0,
                          channel_.world, channel_.ignored_status);
    all = merged(std::move(all));
  }
  if (agreed_.prints_report)
    (void)std::fputs(("collcast: what became of the program's calls under the plan\n" +
                      describe_outcomes(all, agreed_.plan))
                         .c_str(),
                     stderr);
  if (const std::string path = setting(outcomes_variable); !path.empty())
    std::ofstream(path, std::ios::binary) << outcomes_to_bytes(all);
}

}  // namespace collcast::profiler
