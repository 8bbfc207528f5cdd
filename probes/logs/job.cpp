#include "probes/logs/job.hpp"

#include <fmt/format.h>

#include <cctype>
#include <utility>

#include "collectives/schedule/problem.hpp"
#include "models/files/text_file.hpp"

namespace collcast {
namespace {

std::string setting_of(const Settings& settings, const std::string& name) {
  const auto found = settings.find(name);
  return found == settings.end() ? "" : found->second;
}

/// The library whose name ends at `words[index]`; else empty.
std::string library_named_at(const std::vector<std::string_view>& words, std::size_t index) {
  const std::string word = lower_case(words[index]);
  const auto back = [&](std::size_t steps) {
    return index >= steps ? lower_case(words[index - steps]) : "";
  };
  if (word == "openmpi" || (word == "mpi" && back(1) == "open")) return "Open MPI";
  if (word == "intelmpi" || word == "impi" ||
      (word == "mpi" && (back(1) == "intel" || (back(1) == "r" && back(2) == "intel"))))
    return "Intel MPI";
  if (word == "mpi" && back(1) == "spectrum") return "Spectrum MPI";
  if (word == "mpich") return back(1) == "cray" ? "Cray MPICH" : "MPICH";
  if (word == "mvapich2") return "MVAPICH2";
  return word == "mvapich" ? "MVAPICH" : "";
}

/// The version that follows a library's name; else empty.
std::string version_after(const std::vector<std::string_view>& words, std::size_t index) {
  while (++index < words.size()) {
    const std::string key = name_key(words[index]);
    if (key == "library" || key == "version" || key == "gdr" || key == "plus") continue;
    std::string_view word = words[index].substr(key.starts_with('v') ? 1 : 0);
    word = word.substr(0, word.find_first_not_of("0123456789."));
    word = word.substr(0, word.find_last_not_of('.') + 1);
    if (word.empty() || word[0] == '.' || word.size() > 12) break;
    if (index + 2 < words.size() && words[index + 1] == "Update" && words[index + 2].size() < 3)
      return fmt::format("{}.{}", word, name_key(words[index + 2]));
    const bool is_year = word.size() == 4 && word.starts_with("20");
    return is_year || word.find('.') != std::string_view::npos ? std::string(word) : "";
  }
  return "";
}

/// `tcp` where the settings leave nothing faster between nodes, else the provider if one is named.
std::string transport_of(const Settings& settings, std::string provider) {
  const auto allows_only_tcp = [&](const std::string& name) {
    const std::string list = setting_of(settings, name);
    const std::vector<std::string> parts = split(list, ',');
    const auto is_fabric = [](const std::string& part) {
      return std::ranges::any_of(
          std::array{"rc", "dc", "ud", "ib", "openib", "uct", "ofi", "ugni", "usnic", "srd", "all"},
          [&](const char* start) { return part.starts_with(start); });
    };
    return !list.starts_with('^') && std::ranges::count(parts, "tcp") > 0 &&
           std::ranges::none_of(parts, is_fabric);
  };
  for (const char* name : {"FI_PROVIDER", "I_MPI_OFI_PROVIDER", "opal_common_ofi_provider_include",
                           "mtl_ofi_provider_include"}) {
    if (provider.empty()) provider = setting_of(settings, name);
  }
  // Open MPI's other messaging layers ignore the list of `btl`.
  const std::string pml = setting_of(settings, "pml");
  if (provider.starts_with("tcp") || provider == "sockets" ||
      ((pml == "ob1" || pml == "^ucx") ? allows_only_tcp("btl") : allows_only_tcp("UCX_TLS")))
    return "tcp";
  return provider.starts_with('^') ? "" : provider;
}

void read_forced_algorithm(Measurement& row, const Settings& settings, Log& log, std::size_t line) {
  const std::string name = kind_name(row.kind);
  std::string capitals = name;
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(letter));
  const std::string tuned = "coll_tuned_" + name + "_algorithm";
  for (const auto& [variable, library] : {std::pair(tuned, "Open MPI"),
                                          {"MPIR_CVAR_" + capitals + "_INTRA_ALGORITHM", "MPICH"},
                                          {"I_MPI_ADJUST_" + capitals, "Intel MPI"}}) {
    const std::string value = setting_of(settings, variable);
    // Intel's can hold ranges of sizes, which name no one algorithm.
    if (value.empty() || value == "0" || value == "ignore" || value == "auto" ||
        value.find_first_of(":;@$") != std::string::npos)
      continue;
    const std::string stated = row.library.empty() ? log.options.library : row.library;
    if (!stated.empty() && recognise_library(stated).family != recognise_library(library).family)
      continue;
    if (variable == tuned) {
      const std::string dynamic = setting_of(settings, "coll_tuned_use_dynamic_rules");
      if (dynamic.empty() || dynamic == "0" || dynamic == "false") {
        log.warn(line, tuned +
                           " has no effect without coll_tuned_use_dynamic_rules 1, which the log "
                           "does not show; if that was set elsewhere, give --algorithm");
        continue;
      }
      const double segment = to_number(setting_of(settings, tuned + "_segmentsize")).value_or(-1);
      if (segment >= 0 && segment <= max_bytes) row.segment_bytes = static_cast<Bytes>(segment);
      const double chains = to_number(setting_of(settings, tuned + "_chain_fanout")).value_or(-1);
      if (chains >= 0 && chains <= max_fanout) row.fanout = static_cast<int>(chains);
    }
    row.algorithm = value;
    if (stated.empty()) row.library = library;
  }
}

/// The level between rank 0 and `partner`, where the layout shows it.
void describe_level(Measurement& row, const JobLayout& job, Rank partner, Log& log) {
  std::optional<bool> shares_node;
  if (job.ranks && job.ranks_per_node) {
    const Layout layout{*job.ranks, std::min(*job.ranks, *job.ranks_per_node), 0, job.placement};
    shares_node = layout.node_of(partner) == 0;
  } else if (job.nodes == 1 || (job.placement == Placement::cyclic && partner == 1)) {
    shares_node = job.nodes == 1;
  }
  if (!shares_node) return;
  if (!*shares_node) {
    row.level = inter_node;
  } else if (log.options.level.empty() || log.options.level == inter_node) {
    row.level = intra_socket;
    log.assume("ranks on one node share a socket; if not, give --level inter_socket");
  }
}

}  // namespace

void JobReader::read(std::size_t line) {
  const std::string_view text = log_->lines[line];
  if (line < next_line_ || text.empty()) return;
  constexpr std::string_view startup = "MPI startup():";
  if (const std::size_t at = text.find(startup); at != std::string_view::npos) {
    const std::vector<std::string_view> words = words_of(text.substr(at + startup.size()));
    const double rank = words.size() > 2 ? to_number(words[0]).value_or(-1) : -1;
    if (rank == 0) ranks_ = {};
    if (rank >= 0 && rank < max_ranks && to_number(words[1]))
      ranks_.add(static_cast<Rank>(rank), {words[2]});
    if (words.size() == 3 && words[0] == "libfabric" && words[1] == "provider:")
      provider_ = printable(words[2].substr(0, 40));
    if (words.size() == 1) keep_assignment(reported_, words[0]);
  } else {
    ranks_.read_gap(text);
    read_command(line);
  }
  read_library(line);
}

void JobReader::read_command(std::size_t line) {
  constexpr std::size_t most_words = 1000;
  std::vector<std::string_view> words;
  std::size_t last = line;
  for (;; ++last) {
    const std::string_view text = log_->lines[last];
    const bool goes_on = text.ends_with('\\') && last + 1 < log_->lines.size();
    for (const std::string_view word : words_of(text, " \t\\")) words.push_back(word);
    if (!goes_on || words.size() > most_words) break;
  }
  next_line_ = last + 1;
  if (std::optional<LaunchLine> command = read_launch_line(words)) {
    if (words[0] == "#SBATCH") {
      const JobLayout& more = command->layout;
      if (more.ranks) allocation_.ranks = more.ranks;
      if (more.nodes) allocation_.nodes = more.nodes;
      if (more.ranks_per_node) allocation_.ranks_per_node = more.ranks_per_node;
      return;
    }
    // A launcher's complaints name it too.
    if (command->program.empty() && command->layout == JobLayout{}) return;
    constexpr std::size_t most_waiting = 100;
    if (launches_.size() == most_waiting) launches_.erase(launches_.begin());
    launches_.push_back({std::move(*command), line, last});
    ranks_ = {};
    return;
  }
  const auto verb = std::ranges::find_if(
      words, [](std::string_view word) { return word == "export" || word == "unset"; });
  for (auto word = verb; word != words.end(); ++word) {
    if (*verb == "export")
      keep_assignment(exported_, *word);
    else
      exported_.erase(std::string(word->substr(word->starts_with("OMPI_MCA_") ? 9 : 0)));
  }
}

void JobReader::read_library(std::size_t line) {
  const std::string text = lower_case(log_->lines[line]);
  if (text.find("mpi") == std::string::npos && text.find("mvapich") == std::string::npos) return;
  const std::vector<std::string_view> words = words_of(log_->lines[line], " \t,:/()_-=*`");
  std::vector<std::string> named;
  for (std::size_t index = 0; index < words.size() && named.size() < 2; ++index) {
    const std::string name = library_named_at(words, index);
    const std::string version = name.empty() ? "" : version_after(words, index);
    if (!version.empty()) add_once(named, fmt::format("{} {}", name, version));
  }
  if (named.empty()) return;
  // A sentence that compares two says nothing of the next table.
  library_ = named.size() == 1 ? named[0] : "";
  if (!library_.empty() && text.find("version") == std::string::npos)
    log_->assume(fmt::format("the library is {}, which the log mentions", library_));
}

bool JobReader::is_right_above(const Launch& launch, std::size_t line) const {
  for (std::size_t between = launch.last_line + 1; between < line; ++between) {
    if (!name_key(log_->lines[between]).empty()) return false;
  }
  return true;
}

Job JobReader::take(std::size_t line, const ProgramTest& is_program) {
  Job job{.library = library_, .settings = exported_};
  std::vector<Launch> launches = std::exchange(launches_, {});
  std::erase_if(launches, [&](const Launch& launch) {
    return launch.command.program.empty() ? !is_right_above(launch, line)
                                          : !is_program(launch.command.program);
  });
  const auto differs = [&](const Launch& launch) {
    return launch.command.layout != launches.back().command.layout ||
           launch.command.settings != launches.back().command.settings;
  };
  // After a failure's message, the last command is the one that ran. A list of commands could have
  // printed its tables in any order.
  const std::size_t count = launches.size();
  constexpr std::size_t shortest_failure = 3;
  if (count > 1 && differs(launches[count - 2]) &&
      launches.back().first_line - launches[count - 2].last_line <= shortest_failure) {
    log_->warn(line,
               fmt::format("the commands on lines {} and {} could each have printed this "
                           "table, so neither is used; put each above its own table",
                           launches[count - 2].first_line + 1, launches.back().first_line + 1));
  } else if (count > 0) {
    LaunchLine& command = launches.back().command;
    job.layout = command.layout;
    job.program = command.program;
    job.hosts = command.hosts;
    command.settings.merge(job.settings);
    job.settings = std::move(command.settings);
    if (job.layout == JobLayout{}) {
      job.layout = allocation_;
      const Bytes all =
          Bytes{allocation_.nodes.value_or(0)} * allocation_.ranks_per_node.value_or(0);
      if (!job.layout.ranks && all > 0 && all <= max_ranks)
        job.layout.ranks = static_cast<Rank>(all);
    }
  }
  if (const std::optional<Rank> listed = ranks_.ranks(); listed && listed >= job.layout.ranks) {
    const JobLayout layout = ranks_.layout(*listed);
    if (layout.ranks_per_node || !job.layout.ranks) job.layout = layout;
    if (job.hosts.empty()) job.hosts = ranks_.hosts();
  }
  ranks_ = {};
  for (auto& [name, value] : std::exchange(reported_, {})) job.settings[name] = std::move(value);
  job.transport = transport_of(job.settings, std::exchange(provider_, {}));
  return job;
}

std::string settings_text(const Settings& settings) {
  constexpr std::size_t longest_text = 600;
  std::string text;
  for (const auto& [name, value] : settings) {
    if (text.size() + name.size() + value.size() < longest_text)
      text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  }
  return text;
}

void describe_job(Measurement& row, const Job& job, Log& log, std::size_t line,
                  std::optional<Rank> partner) {
  if (row.library.empty()) row.library = job.library;
  row.transport = job.transport;
  row.settings = settings_text(job.settings);
  row.hosts = job.hosts;
  JobLayout layout = job.layout;
  if (row.is(Probe::other_benchmark)) {
    row.ranks = layout.ranks;
    row.ranks_per_node = layout.ranks_per_node;
    return;
  }
  const bool is_pairs = row.is(Probe::pairs) || row.is(Probe::streams);
  const bool is_crowd = is_pairs || row.is(Probe::ring_shift);
  if (!row.collective() && !is_crowd) return describe_level(row, layout, partner.value_or(1), log);
  if (!row.ranks) row.ranks = layout.ranks;
  if (is_crowd) {
    if (!row.ranks && log.options.ranks)
      log.assume(fmt::format("all {} of --ranks sent at once", *log.options.ranks));
    if (!row.ranks) row.ranks = log.options.ranks;
    if (!layout.ranks_per_node && row.ranks != 2)
      layout.ranks_per_node = log.options.ranks_per_node;
    if (layout.placement == Placement::block)
      layout.placement = log.options.placement.value_or(Placement::block);
  }
  if (!layout.ranks) layout.ranks = row.ranks;
  row.placement = layout.placement;
  row.ranks_per_node = layout.ranks_per_node;
  // IMB also runs on the first few ranks of its job.
  if (row.ranks && layout.ranks && layout.ranks_per_node) {
    const Bytes nodes = ceil_div(*layout.ranks, *layout.ranks_per_node);
    row.ranks_per_node = layout.placement == Placement::cyclic
                             ? static_cast<Rank>(ceil_div(*row.ranks, nodes))
                             : std::min(*row.ranks, *layout.ranks_per_node);
  }
  if (row.collective()) return read_forced_algorithm(row, job.settings, log, line);
  // A ring crosses the network as soon as its ranks do not fit on one node.
  const Rank ranks = row.ranks.value_or(2);
  const Rank farthest = layout.placement == Placement::cyclic ? 1 : ranks - 1;
  if (row.ranks)
    describe_level(row, layout, partner.value_or(is_pairs ? ranks / 2 : farthest), log);
  if (row.ranks != 2) return;
  row.kind = row.is(Probe::pairs)     ? Kind(Collective::pingpong)
             : row.is(Probe::streams) ? Probe::gap
                                      : Probe::exchange;
  row.ranks = row.ranks_per_node = std::nullopt;
  row.placement = Placement::block;
}

}  // namespace collcast
