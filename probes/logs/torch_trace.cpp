#include "probes/logs/torch_trace.hpp"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <set>
#include <sstream>

#include "models/files/text_file.hpp"
#include "models/files/unpacked_file.hpp"
#include "probes/logs/profile_readers.hpp"
#include "probes/logs/torch_events.hpp"

namespace collcast {
namespace {

Rank as_rank(double value, Rank least) {
  return static_cast<Rank>(std::clamp<double>(value, least, max_ranks));
}

std::optional<Datatype> torch_datatype(const std::string& name) {
  if (name.starts_with("Float8")) return Datatype::float8;
  return name == "Bool" ? Datatype::int8 : find_named<Datatype>(name);
}

TrainingCallKind kind_of_kernel(const TorchEvent& event) {
  TrainingCallKind kind{.group = {as_rank(event.group_size, 1)}};
  if (const auto members = words_of(event.group_ranks, "[], "); members.size() > 1)
    kind.group.stride =
        as_rank(std::abs(to_number(members[1]).value_or(1) - to_number(members[0]).value_or(0)), 1);
  const std::optional<Collective> collective = torch_collective(event.collective);
  const std::optional<Datatype> datatype = torch_datatype(event.datatype);
  double elements = std::max(event.elements_in, event.elements_out);
  if (!collective || !datatype || elements < 0 || event.group_size < 1) return kind;
  if (is_sized_per_block(*collective)) {
    // PyTorch gives one side of these as one rank's block, unless it is an Alltoall.
    const bool are_blocks =
        event.elements_in == event.elements_out && collective != Collective::alltoall;
    elements = are_blocks ? elements : std::ceil(elements / kind.group.ranks);
  }
  // NCCL's barrier is an Allreduce of one element.
  kind.collective = collective == Collective::barrier ? Collective::allreduce : *collective;
  kind.datatype = *datatype;
  kind.bytes = width_of(*datatype) *
               std::clamp<Bytes>(std::llround(elements), 1, max_bytes / width_of(*datatype));
  return kind;
}

void join_overlaps(std::vector<Period>& intervals) {
  std::ranges::sort(intervals, {}, &Period::begin_us);
  std::size_t kept = 0;
  for (const Period& next : intervals) {
    if (kept > 0 && next.begin_us <= intervals[kept - 1].end_us) {
      intervals[kept - 1].end_us = std::max(intervals[kept - 1].end_us, next.end_us);
    } else {
      intervals[kept++] = next;
    }
  }
  intervals.resize(kept);
}

/// One file.
struct RankTrace {
  Rank rank = 0;
  TrainingTrace trace;
  /// The places in `trace.calls` of each group's collectives, which all its ranks make in one
  /// order.
  std::map<std::string, std::vector<std::size_t>> calls_of_group;
};

RankTrace read_rank(std::istream& stream, const std::string& source) {
  TrainingTrace trace{source};
  std::vector<std::pair<TrainingCall, const std::string*>> calls;
  std::set<std::string> groups;
  const TorchHeading heading = visit_torch_events(stream, source, [&](const TorchEvent& event) {
    if (event.length_us < 0) return;
    const Period time{event.begin_us, event.begin_us + event.length_us};
    const std::string category = lower_case(event.category);
    if (event.name.starts_with("ProfilerStep#") && !category.starts_with("gpu")) {
      trace.steps.push_back(time);
    } else if (category == "kernel" &&
               (event.name.starts_with("nccl") || event.name.starts_with("rccl"))) {
      calls.emplace_back(TrainingCall{kind_of_kernel(event), time,
                                      static_cast<std::int64_t>(event.thread), event.length_us},
                         &*groups.insert(event.group_name + event.group_ranks).first);
    } else if (category == "kernel" || category == "gpu_memcpy" || category == "gpu_memset") {
      trace.computing.push_back(time);
    }
    if (trace.computing.size() + calls.size() + trace.steps.size() > max_torch_kernels)
      throw InputError({source}, fmt::format("the trace has more kernels than the limit of {}",
                                             max_torch_kernels));
  });
  if (calls.empty())
    throw InputError({source},
                     "the trace has no kernel of NCCL; record it on a job of several GPUs, with "
                     "ProfilerActivity.CUDA among the activities");
  if (std::ranges::none_of(calls,
                           [](const auto& each) { return each.first.kind.collective.has_value(); }))
    throw InputError({source},
                     "the trace does not give the sizes of its calls; record it again with PyTorch "
                     "2.2 or later, with record_shapes=True and both the CPU and CUDA activities");
  join_overlaps(trace.computing);
  std::ranges::sort(calls, {}, [](const auto& each) { return each.first.time.begin_us; });
  std::ranges::sort(trace.steps, {}, &Period::begin_us);
  RankTrace result{as_rank(heading.rank, 0)};
  trace.ranks = as_rank(heading.world_size, 1);
  trace.visible_gpus = heading.devices;
  Period whole = calls[0].first.time;
  for (const auto& [call, group] : calls) {
    if (call.kind.collective.value_or(Collective::pingpong) != Collective::pingpong)
      result.calls_of_group[*group].push_back(trace.calls.size());
    trace.calls.push_back(call);
    const ProcessGroup& members = call.kind.group;
    if (heading.world_size < 1)
      trace.ranks = std::max(trace.ranks, as_rank(1.0 * members.ranks * members.stride, 1));
    whole.end_us = std::max(whole.end_us, call.time.end_us);
  }
  if (trace.steps.empty()) {
    if (!trace.computing.empty())
      whole = {std::min(whole.begin_us, trace.computing.front().begin_us),
               std::max(whole.end_us, trace.computing.back().end_us)};
    trace.steps = {whole};
    trace.warnings.emplace_back(
        "the trace marks no steps, so all of it counts as one; call the profiler's step() after "
        "each");
  }
  result.trace = std::move(trace);
  return result;
}

RankTrace read_rank(const std::string& path) {
  UnpackedFile file(path);
  std::istream stream(&file);
  return read_rank(stream, path);
}

/// The last rank to come spends least in a call.
void learn_waits(RankTrace& own, const RankTrace& other, std::vector<Rank>& ranks_seen) {
  for (const auto& [group, places] : own.calls_of_group) {
    const auto theirs = other.calls_of_group.find(group);
    if (theirs == other.calls_of_group.end()) continue;
    const auto is_same = [&](std::size_t ours, std::size_t place) {
      return own.trace.calls[ours].kind.collective == other.trace.calls[place].kind.collective;
    };
    if (!std::ranges::equal(places, theirs->second, is_same)) {
      add_once(own.trace.warnings,
               "some ranks' traces are of other steps, so they cannot show who waited");
      continue;
    }
    for (std::size_t index = 0; index < places.size(); ++index) {
      TrainingCall& call = own.trace.calls[places[index]];
      call.least_us = std::min(call.least_us, other.trace.calls[theirs->second[index]].least_us);
      call.has_every_rank = ++ranks_seen[places[index]] >= call.kind.group.ranks;
    }
  }
}

std::vector<std::string> torch_files_at(const std::string& path) {
  std::vector<std::string> files = files_in_folder(path);
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) files = {path};
  std::erase_if(files, [](const std::string& each) {
    std::string start(64 * kibibyte, '\0');
    start.resize(
        static_cast<std::size_t>(UnpackedFile(each).sgetn(start.data(), std::ssize(start))));
    return !is_torch_trace_text(start);
  });
  return files;
}

}  // namespace

bool is_torch_trace_text(std::string_view text) {
  text = text.substr(0, 64 * kibibyte);
  return text.find("\"traceEvents\"") != std::string_view::npos ||
         text.find("\"distributedInfo\"") != std::string_view::npos;
}

bool is_torch_trace_file(const std::string& path) { return !torch_files_at(path).empty(); }

TrainingTrace parse_torch_trace(std::string_view text, const std::string& source) {
  std::istringstream stream{std::string(text)};
  return read_rank(stream, source).trace;
}

TrainingTrace read_torch_traces(const std::string& path) {
  std::map<Rank, RankTrace> ranks;
  for (const std::string& file : torch_files_at(path)) {
    RankTrace next = read_rank(file);
    const Rank rank = next.rank;
    if (ranks.contains(rank))
      throw InputError({file}, fmt::format("{} is of rank {} too; give the traces of one run",
                                           ranks.at(rank).trace.source, rank));
    ranks[rank] = std::move(next);
    // Of all but the lowest, only the calls are needed.
    for (auto each = std::next(ranks.begin()); each != ranks.end(); ++each)
      std::vector<Period>().swap(each->second.trace.computing);
  }
  if (ranks.empty()) throw InputError({path}, "this is no trace of PyTorch's profiler");
  RankTrace& own = ranks.begin()->second;
  std::vector<Rank> ranks_seen(own.trace.calls.size(), 1);
  for (auto other = std::next(ranks.begin()); other != ranks.end(); ++other)
    learn_waits(own, other->second, ranks_seen);
  own.trace.traced_ranks = static_cast<Rank>(ranks.size());
  return std::move(own.trace);
}

}  // namespace collcast
