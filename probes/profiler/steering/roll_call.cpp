#include "probes/profiler/steering/roll_call.hpp"

#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <fstream>
#include <system_error>
#include <thread>
#include <unordered_set>

#include "models/checksum.hpp"
#include "probes/profiler/clock.hpp"
#include "probes/profiler/record/settings.hpp"

namespace collcast::profiler {
namespace {

constexpr int refused_status = 2;
constexpr double usual_patience_s = 20;
constexpr int thread_multiple = 3;

struct Answer {
  static constexpr std::uint32_t ours = 0xc011ca57;

  std::uint64_t plan = 0;
  RankSite site;
  std::uint32_t mark = ours;
  bool has_fault = false;
  bool has_gpus = false;
  bool has_threads = false;
  bool prints_report = false;
  bool writes_outcomes = false;
};

std::uint64_t checksum_of_text(std::string_view text) {
  std::uint64_t sum = 0;
  for (const char letter : text) sum = mix(sum, static_cast<unsigned char>(letter));
  return sum;
}

std::string read_plan_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 1 << 16> block{}; file && std::ssize(text) <= max_plan_bytes;)
    text.append(block.data(),
                static_cast<std::size_t>(file.read(block.data(), block.size()).gcount()));
  if (!file.is_open() || file.bad())
    throw InputError({path}, "cannot read the plan: " + std::generic_category().message(errno) +
                                 ". Every node must see that file");
  return text;
}

RankSite own_site(const ProgramMpi& mpi) {
  const std::string node = setting(node_variable);
  std::string rack = setting(rack_variable);
  // Slurm gives the switches from the top down, and then the node, with dots between.
  if (const std::string path = setting("SLURM_TOPOLOGY_ADDR");
      rack.empty() && path.find('.') != std::string::npos)
    rack = path.substr(0, path.rfind('.'));
  return {checksum_of_text(node.empty() ? mpi.host() : node), checksum_of_text(rack)};
}

void say(const std::string& message) {
  (void)std::fprintf(stderr, "collcast: %s\n", message.c_str());
  (void)std::fflush(nullptr);
}

/// A rank that runs without us never answers, so each wait has an end.
class Patience {
 public:
  explicit Patience(const ProgramMpi& mpi)
      : mpi_(mpi), seconds_(to_number(setting(patience_variable)).value_or(usual_patience_s)) {}

  void wait_for(Word request) const {
    // Each rank waits a little longer than those before it, so that only the first of them speaks.
    const double limit_s = seconds_ + 2 * std::log2(1.0 + mpi_.rank_in(mpi_.world()));
    const ProgramMpi::Function test = mpi_.function("Test");
    ProgramMpi::Status status{};
    for (int is_done = 0; test(&request, &is_done, status.data()) != 0 || is_done == 0;) {
      const double waited_s = local_s() - start_s_;
      if (waited_s > limit_s) give_up();
      waited_s < 1 ? std::this_thread::yield()
                   : std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  [[noreturn]] void give_up() const {
    say("not every rank has taken up the plan after " + std::to_string(std::lround(seconds_)) +
        " s, so the job ends. Each must be linked dynamically, and have LD_PRELOAD and " +
        plan_variable + " set. " + patience_variable + " sets the seconds to wait");
    mpi_.function("Abort")(mpi_.world(), refused_status);
    _exit(refused_status);
  }

 private:
  const ProgramMpi& mpi_;
  double seconds_;
  double start_s_ = local_s();
};

/// All ranks call this, and one of them says why.
[[noreturn]] void refuse_job(const ProgramMpi& mpi, bool is_speaker, const std::string& cause) {
  if (is_speaker) say(cause);
  mpi.function("Finalize")();
  (void)std::fflush(nullptr);
  _exit(refused_status);
}

}  // namespace

bool has_gpu_runtime() {
  return std::ranges::any_of(loaded_files(), [](const std::string& path) {
    const std::string_view file = std::string_view(path).substr(path.rfind('/') + 1);
    constexpr std::array runtimes = {"libcuda.", "libcudart", "libamdhip64", "libhsa-runtime64",
                                     "libze_loader"};
    return std::ranges::any_of(runtimes,
                               [&](const char* runtime) { return file.starts_with(runtime); });
  });
}

Agreement call_the_roll(const ProgramMpi& mpi, const std::string& plan_path) {
  Agreement agreed{{mpi}};
  int thread_level = 0;
  mpi.function("Query_thread")(&thread_level);
  Answer own{.site = own_site(mpi),
             .has_gpus = has_gpu_runtime(),
             .has_threads = thread_level == thread_multiple,
             .prints_report = !setting(report_variable).empty() && setting(report_variable) != "0",
             .writes_outcomes = !setting(outcomes_variable).empty()};
  std::string fault;
  try {
    const std::string text = read_plan_text(plan_path);
    own.plan = checksum_of_text(text);
    agreed.plan = parse_plan(text, plan_path);
  } catch (const Error& error) {
    fault = error.what();
    own.has_fault = true;
  }

  // These calls are non-blocking, so none of the program's blocking ones can be taken for them.
  const Patience patience(mpi);
  Channel& channel = agreed.channel;
  Word request = 0;
  mpi.function("Comm_idup")(mpi.world(), &channel.world, &request);
  patience.wait_for(request);
  channel.world = mpi.handle_at(&channel.world);
  std::vector<Answer> answers(static_cast<std::size_t>(mpi.size_of(mpi.world())));
  constexpr int length = sizeof(Answer);
  mpi.function("Iallgather")(&own, length, mpi.byte_type(), answers.data(), length, mpi.byte_type(),
                             channel.world, &request);
  patience.wait_for(request);

  std::unordered_set<std::uint64_t> nodes;
  for (const Answer& answer : answers) {
    if (answer.mark != Answer::ours) patience.give_up();
    agreed.sites.push_back(answer.site);
    nodes.insert(answer.site.node);
    agreed.has_gpus |= answer.has_gpus;
    agreed.has_threads |= answer.has_threads;
    agreed.prints_report |= answer.prints_report;
    agreed.keeps_outcomes |= answer.prints_report || answer.writes_outcomes;
  }
  const int rank = mpi.rank_in(mpi.world());
  const std::string where = "rank " + std::to_string(rank) + " on " + mpi.host() + ": ";
  if (const auto faulty = std::ranges::find_if(answers, &Answer::has_fault);
      faulty != answers.end())
    refuse_job(mpi, faulty - answers.begin() == rank, where + fault);
  if (const auto odd = std::ranges::find_if(
          answers, [&](const Answer& each) { return each.plan != answers[0].plan; });
      odd != answers.end())
    refuse_job(
        mpi, odd - answers.begin() == rank,
        where + plan_path + " differs from the plan of rank 0. All ranks need the same plan");
  if (const auto objection = agreed.plan.objection_to_job(static_cast<Rank>(answers.size()),
                                                          static_cast<Rank>(nodes.size())))
    refuse_job(mpi, rank == 0, plan_path + ": " + *objection);

  mpi.function("Comm_dup")(mpi.constant("comm_self", 0x44000001), &channel.self);
  channel.self = mpi.handle_at(&channel.self);
  for (const Word communicator : {channel.world, channel.self})
    mpi.function("Comm_set_errhandler")(communicator, mpi.constant("errors_return", 0x54000001));
  return agreed;
}

}  // namespace collcast::profiler
