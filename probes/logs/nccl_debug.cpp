#include "probes/logs/nccl_debug.hpp"

#include <fmt/format.h>

#include "collectives/libraries/nccl/settings.hpp"
#include "models/files/text_file.hpp"

namespace collcast {
namespace {

/// `names` are in the order of NCCL's numbers, which older versions print.
std::string named_or_numbered(std::string_view word, std::span<const std::string_view> names) {
  const std::string key = name_key(word);
  for (std::size_t number = 0; number < names.size(); ++number) {
    if (key == name_key(names[number]) || word == std::to_string(number))
      return std::string(names[number]);
  }
  return "";
}

std::optional<int> small_count(std::string_view word) {
  const double value = to_number(word).value_or(0);
  return value >= 1 && value <= max_ranks ? std::optional(static_cast<int>(value)) : std::nullopt;
}

/// The part of `NCCL_ALGO` or `NCCL_PROTO` that binds a collective: of `ring;allreduce:tree`,
/// `tree` for Allreduce and `ring` for the others.
std::string nccl_setting_for(Collective collective, std::string_view setting) {
  std::string binding;
  for (const std::string& part : split(setting, ';')) {
    const std::vector<std::string> sides = split(part, ':');
    if (sides.size() == 1 ||
        (sides.size() == 2 && lower_case(sides[0]) == nccl::setting_name(collective)))
      binding = sides.back();
  }
  return binding;
}

std::string nccl_algorithm_named(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"});
  // A list with `^` names what is not allowed.
  return name.starts_with('^') ? "" : named_or_numbered(name, names);
}

std::string nccl_protocol_named(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>({"ll", "ll128", "simple"});
  return name.starts_with('^') ? "" : named_or_numbered(name, names);
}

}  // namespace

std::optional<Datatype> nccl_datatype(std::string_view word) {
  if (word.starts_with("f8") || word.starts_with("fp8") || word.starts_with("bf8"))
    return Datatype::float8;
  return !word.empty() && std::isalpha(static_cast<unsigned char>(word[0])) != 0
             ? find_named<Datatype>(word)
             : std::nullopt;
}

void describe_nccl_settings(Measurement& row, Settings settings) {
  // MPI only starts these jobs.
  std::erase_if(settings, [](const auto& each) { return each.first.find("CCL_") != 1; });
  row.settings = settings_text(settings);
  const std::optional<Collective> collective = row.collective();
  if (!collective) return;
  row.algorithm = nccl_algorithm_named(nccl_setting_for(*collective, settings["NCCL_ALGO"]));
  row.protocol = nccl_protocol_named(nccl_setting_for(*collective, settings["NCCL_PROTO"]));
}

bool read_nccl_debug_alone(Log& log) {
  if (!log.mentions({"nccl info"})) return false;
  if (!log.options.keeps_all)
    throw InputError(
        {log.place(0).file},
        "these are NCCL's debug lines, with no timings; `collcast diagnose` says what they show");
  NcclDebug debug;
  for (const std::string_view line : log.lines) debug.read(line);
  Measurement job{.kind = Probe::other_benchmark,
                  .ranks = debug.layout.ranks,
                  .ranks_per_node = debug.layout.ranks_per_node,
                  .library = debug.library.empty() ? "NCCL" : debug.library,
                  .gpu_buffers = true,
                  .source = {log.place(0).file}};
  describe_nccl_settings(job, debug.settings);
  debug.describe(job, -1);
  log.add_untimed(std::move(job));
  return true;
}

void NcclDebug::read(std::string_view line) {
  if (line.find("CCL") == std::string_view::npos && line.find("ccl-") == std::string_view::npos)
    return;
  const std::vector<std::string_view> words = words_of(line, " \t,:");
  const bool is_rccl = library.starts_with("RCCL") || line.find("rccl-") != std::string_view::npos;
  if (is_rccl && library.empty()) library = "RCCL";
  for (std::size_t index = 0; index < words.size(); ++index) {
    const auto at = [&](std::size_t steps) {
      return index + steps < words.size() ? words[index + steps] : std::string_view();
    };
    const std::string_view word = words[index];
    if ((word == "NCCL" || word == "RCCL") && at(1) == "version") {
      const std::string_view version = at(2).substr(0, at(2).find_first_not_of("0123456789."));
      if (!version.empty()) library = fmt::format("{} {:.12}", is_rccl ? "RCCL" : word, version);
    } else if (word.starts_with("nccl-library=") || word.starts_with("rccl-library=")) {
      if (const auto code = small_count(word.substr(word.find('=') + 1))) {
        library = fmt::format("{} {}.{}.{}", is_rccl ? "RCCL" : "NCCL", *code / 10000,
                              *code / 100 % 100, *code % 100);
      }
    } else if (at(1) == "set" && at(2) == "by" && at(3) == "environment" && !at(5).empty()) {
      std::string_view value(at(5).begin(), line.end());
      value = value.substr(0, value.find(' '));
      keep_assignment(settings,
                      fmt::format("{}={}", word, value.substr(0, value.find_last_not_of('.') + 1)));
    } else if (word == "nRanks" || word == "nranks") {
      layout.ranks = std::max(layout.ranks, small_count(at(1)));
    } else if (word == "localRanks") {
      layout.ranks_per_node = std::max(layout.ranks_per_node, small_count(at(1)));
    } else if (at(1) == "coll" && at(2) == "channels") {
      channels_ = small_count(word);
    } else if (word == "Using" && at(1) == "network") {
      network_ = printable(at(2).substr(0, 40));
    } else if (word == "NET/IB" && at(1) == "Using") {
      const auto devices = std::span(words).subspan(index);
      nics_found_ = static_cast<int>(std::ranges::count_if(devices, [](std::string_view each) {
        return each.size() > 3 && each[0] == '[' && each[1] >= '0' && each[1] <= '9';
      }));
    } else if (word == "Direct" && at(1) == "RDMA") {
      (at(2) == "Enabled" ? offers_gpudirect_ : denies_gpudirect_) = true;
    } else if (word == "via" && at(1).starts_with("NET/")) {
      // `NET/IB/2/GDRDMA`, or `NET/AWS Libfabric/2`; with PXN, `2(5)`.
      const std::string_view rest(at(1).begin(), line.end());
      const std::vector<std::string_view> parts = words_of(rest, "/(");
      uses_gpudirect_ = uses_gpudirect_ || rest.find("GDRDMA") != std::string_view::npos;
      constexpr std::size_t most_nics = 1024;
      if (parts.size() > 2 && to_number(parts[2]) && nics_used_.size() < most_nics)
        nics_used_.insert(parts[2]);
    } else if (at(1) == "Bytes" && at(2) == "->" && at(3) == "Algo" && !at(6).empty()) {
      read_call(words, index);
    }
  }
}

/// `1024 Bytes -> Algo TREE proto LL channel{Lo..Hi}={0..3}`, or `... Algo 0 proto 0 time 6.8`.
void NcclDebug::read_call(const std::vector<std::string_view>& words, std::size_t at) {
  const double bytes = to_number(words[at]).value_or(-1);
  if (!(bytes >= 0 && bytes <= static_cast<double>(max_bytes))) return;
  Call call{nccl_algorithm_named(words[at + 4]), nccl_protocol_named(words[at + 6])};
  if (at + 7 < words.size()) {
    const std::vector<std::string_view> range = words_of(words[at + 7], "{}.=");
    if (range.size() == 5) {
      const double count = to_number(range[4]).value_or(-1) - to_number(range[3]).value_or(0) + 1;
      if (count >= 1 && count <= max_ranks) call.channels = static_cast<int>(count);
    }
  }
  (to_number(words[at + 4]) ? by_whole_ : by_block_)[static_cast<Bytes>(bytes)] = call;
}

void NcclDebug::describe(Measurement& row, Bytes whole_bytes) const {
  row.channels = channels_;
  const bool is_one_node = row.ranks && row.ranks_per_node >= row.ranks;
  if (!is_one_node) {
    if (nics_found_ > 0) row.nics = nics_found_;
    if (!nics_used_.empty()) row.nics = static_cast<int>(nics_used_.size());
    row.transport = network_ == "Socket" ? "tcp" : network_;
    // The channels show what is used. Without them, a refusal counts only if no NIC is allowed.
    row.lacks_gpudirect = row.transport != "tcp" && !uses_gpudirect_ &&
                          (!nics_used_.empty() || denies_gpudirect_) &&
                          (!offers_gpudirect_ || !nics_used_.empty());
  }
  for (const auto& [calls, bytes] : {std::pair(&by_block_, row.bytes), {&by_whole_, whole_bytes}}) {
    const auto call = calls->find(bytes);
    if (call == calls->end()) continue;
    row.algorithm = call->second.algorithm;
    row.protocol = call->second.protocol;
    if (call->second.channels) row.channels = call->second.channels;
  }
}

}  // namespace collcast
