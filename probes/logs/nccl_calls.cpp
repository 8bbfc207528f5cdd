#include <set>

#include "models/files/text_file.hpp"
#include "probes/logs/log.hpp"
#include "probes/logs/profile_readers.hpp"

namespace collcast {
namespace {

/// By NCCL's numbers.
constexpr std::array numbered_datatypes = {Datatype::int8,    Datatype::int8,    Datatype::int32,
                                           Datatype::int32,   Datatype::int64,   Datatype::int64,
                                           Datatype::float16, Datatype::float32, Datatype::float64,
                                           Datatype::float16, Datatype::float8,  Datatype::float8};

class CallCounter {
 public:
  explicit CallCounter(const Log& log) : log_(log), profile_{log.place(0).file} {}

  Profile count() {
    for (line_ = 0; line_ < log_.lines.size(); ++line_) {
      if (log_.lines[line_].find("NCCL INFO") == std::string_view::npos) continue;
      words_ = words_of(log_.lines[line_], " \t:[]=");
      if (!after("localRanks").empty()) {
        layouts_[{process(), after("comm")}] = {number("nRanks"), number("localRanks")};
      } else if (!after("opCount").empty()) {
        count_call();
      }
    }
    for (const auto& [kind, calls] : calls_) {
      const auto& [collective, bytes, ranks, ranks_per_node, datatype] = kind;
      profile_.entries.push_back({collective, bytes, ranks, ranks_per_node,
                                  calls / static_cast<double>(processes_.size())});
      profile_.entries.back().datatype = name_of(datatype);
    }
    profile_.library = "NCCL";
    return std::move(profile_);
  }

 private:
  using Process = std::pair<std::string_view, std::string_view>;

  [[nodiscard]] std::string_view after(std::string_view label) const {
    const auto found = std::ranges::find(words_, label);
    return words_.end() - found > 1 ? found[1] : std::string_view();
  }
  [[nodiscard]] Rank number(std::string_view label) const {
    return static_cast<Rank>(std::clamp<Bytes>(log_.size(after(label), line_), 1, max_ranks));
  }
  /// `HOST:PID:THREAD [DEVICE] NCCL INFO`
  [[nodiscard]] Process process() const {
    const auto name = std::ranges::find(words_, "NCCL");
    return name - words_.begin() < 4 ? Process() : Process(name[-4], name[-1]);
  }

  void count_call() {
    const std::optional<Collective> collective = torch_collective(after("INFO"));
    const double type = to_number(after("datatype")).value_or(-1);
    if (!collective || after("nranks").empty() || !to_number(after("count")) ||
        !(type >= 0 && type < numbered_datatypes.size())) {
      add_once(profile_.warnings, "some of NCCL's lines are cut short, and are not counted");
      return;
    }
    processes_.insert(process());
    // Its send is counted.
    if (after("INFO") == "Recv") return;
    const Datatype datatype = numbered_datatypes.at(static_cast<std::size_t>(type));
    const Rank ranks = number("nranks");
    const auto known = layouts_.find({process(), after("comm")});
    if (known == layouts_.end())
      add_once(profile_.assumed,
               "where the log has no INIT lines, a communicator's ranks are taken to fill their "
               "nodes; for the true layout, set NCCL_DEBUG_SUBSYS=INIT,COLL");
    const Rank on_node =
        std::min(ranks, known == layouts_.end() ? log_.options.ranks_per_node.value_or(1)
                                                : known->second.ranks_per_node);
    const bool is_pair = collective == Collective::pingpong;
    const Bytes bytes = std::min(max_bytes, log_.size(after("count"), line_) * width_of(datatype));
    ++calls_[{*collective, bytes, is_pair ? 2 : ranks,
              !is_pair           ? on_node
              : on_node == ranks ? 2
                                 : 1,
              datatype}];
  }

  const Log& log_;
  Profile profile_;
  std::size_t line_ = 0;
  std::vector<std::string_view> words_;
  std::set<Process> processes_;
  std::map<std::pair<Process, std::string_view>, Profile::Job> layouts_;
  std::map<std::tuple<Collective, Bytes, Rank, Rank, Datatype>, double> calls_;
};

}  // namespace

Profile read_nccl_calls(std::string_view text, const std::string& source,
                        const ImportOptions& job) {
  const Log log(text, source, job);
  return CallCounter(log).count();
}

}  // namespace collcast
