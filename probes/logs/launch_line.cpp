#include "probes/logs/launch_line.hpp"

#include <algorithm>
#include <cmath>

#include "models/files/text_file.hpp"
#include "probes/logs/rank_list.hpp"

namespace collcast {
namespace {

using Names = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, Names names) {
  return std::ranges::find(names, word) != names.end();
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::optional<Rank> rank_count(std::string_view text) {
  const double value = to_number(text).value_or(0);
  if (!(value >= 1 && value <= max_ranks) || value != std::floor(value)) return std::nullopt;
  return static_cast<Rank>(value);
}

std::optional<Rank> product_of(std::optional<Rank> first, std::optional<Rank> second) {
  if (!first || !second || Bytes{*first} * *second > max_ranks) return std::nullopt;
  return *first * *second;
}

void keep_setting(Settings& settings, std::string_view name, std::string_view value) {
  constexpr std::size_t most_settings = 32;
  constexpr std::size_t longest_setting = 200;
  const std::string key = lower_case(name);
  const auto has = [&](std::string_view part) { return key.find(part) != std::string::npos; };
  const bool matters =
      is_among(key, {"btl", "pml", "mtl", "nccl_net", "oversubscribe"}) ||
      std::ranges::any_of(
          Names{"coll",        "algo",        "proto",         "adjust",      "eager",
                "rndv",        "thresh",      "_tls",          "provider",    "fabrics",
                "sharp",       "nvls",        "ib_hca",        "net_devices", "ib_disable",
                "nchannels",   "tuning",      "tuner",         "sar_limit",   "rxm_buffer_size",
                "p2p_disable", "shm_disable", "dynamic_rules", "gdr_level"},
          has);
  // Asking for messages changes nothing that is timed.
  const bool only_reports = has("log_level") || has("verbose") || has("debug");
  if (!matters || only_reports || name.size() + value.size() > longest_setting) return;
  std::string plain = printable(value);
  std::erase_if(plain,
                [](char letter) { return letter == '"' || letter == '\'' || letter == '`'; });
  if (settings.size() < most_settings || settings.contains(std::string(name)))
    settings[printable(name)] = plain;
}

/// One command's options. `-N` counts nodes for a scheduler, and ranks on a node for mpirun.
class LaunchReader {
 public:
  enum class Dialect : std::uint8_t { mpirun, scheduler, jsrun };

  explicit LaunchReader(Dialect dialect) : dialect_(dialect) {}

  LaunchLine read(const std::vector<std::string_view>& words, std::size_t launcher) {
    for (std::size_t index = 0; index < words.size(); ++index) {
      const auto word_at = [&](std::size_t place) {
        return place < words.size() ? words[place] : std::string_view();
      };
      const std::string_view word = words[index];
      if (index > launcher && word == ":") {
        end_part();
      } else if (in_arguments_) {
        continue;
      } else if (index > launcher && word.starts_with('-')) {
        read_option(word, word_at(index + 1), word_at(index + 2));
      } else if (index > launcher && !benchmark_program(word).empty()) {
        launch_.program = benchmark_program(word);
        in_arguments_ = true;
      } else {
        keep_assignment(launch_.settings, word);
      }
    }
    end_part();
    complete_layout();
    return std::move(launch_);
  }

 private:
  void read_option(std::string_view word, std::string_view value, std::string_view second_value) {
    std::string_view name = word.substr(std::min(word.find_first_not_of('-'), word.size()));
    if (const std::size_t end = name.find_first_of("=0123456789"); end != std::string_view::npos) {
      value = name.substr(name[end] == '=' ? end + 1 : end);
      name = name.substr(0, end);
    }
    JobLayout& layout = launch_.layout;
    if (is_among(name, {"mca", "gmca"}) ||
        (is_among(name, {"genv", "env"}) && value.find('=') == std::string_view::npos)) {
      keep_setting(launch_.settings, value, second_value);
    } else if (is_among(name, {"oversubscribe", "overcommit"}) && dialect_ == Dialect::mpirun) {
      keep_setting(launch_.settings, "oversubscribe", "1");
    } else if (is_among(name, {"np", "n", "ntasks", "nrs"})) {
      if (!has_count_) count_ = rank_count(value);
      has_count_ = true;
    } else if (dialect_ == Dialect::jsrun) {
      if (is_among(name, {"a", "tasks_per_rs"})) tasks_in_set_ = rank_count(value);
      if (is_among(name, {"r", "rs_per_host"})) layout.ranks_per_node = rank_count(value);
      if (name == "np") tasks_in_set_ = 1;
    } else if (name == "nodes" || (name == "N" && dialect_ == Dialect::scheduler)) {
      layout.nodes = rank_count(value);
    } else if (is_among(name,
                        {"N", "ppn", "npernode", "perhost", "ntasks-per-node", "tasks-per-node"})) {
      layout.ranks_per_node = rank_count(value);
    } else if (name == "pernode") {
      layout.ranks_per_node = 1;
    } else if (name == "map-by") {
      const std::vector<std::string> parts = split(lower_case(value), ':');
      if (parts[0] == "node") layout.placement = Placement::cyclic;
      if (parts.size() > 2 && parts[0] == "ppr" && parts[2] == "node")
        layout.ranks_per_node = rank_count(parts[1]);
      fills_slots_ = is_among(parts[0], {"slot", "core", "socket", "package", "numa"});
    } else if (is_among(name, {"bynode", "rr"}) || (name == "rank-by" && value == "node") ||
               (is_among(name, {"m", "distribution"}) && value.starts_with("cyclic"))) {
      layout.placement = Placement::cyclic;
    } else if (is_among(name, {"H", "host", "hosts"}) && dialect_ == Dialect::mpirun) {
      read_hosts(value);
    } else if (is_among(name, {"w", "nodelist"}) &&
               value.find_first_of("$[`{") == std::string_view::npos) {
      const std::vector<std::string_view> hosts = words_of(value, ",\"'");
      launch_.hosts = hosts_text({hosts.begin(), hosts.end()});
    }
  }

  void read_hosts(std::string_view list) {
    if (list.find_first_of("$[`{") != std::string_view::npos) return;
    for (const std::string_view entry : words_of(list, ",\"'")) {
      const std::size_t colon = entry.find(':');
      slots_[entry.substr(0, colon)] +=
          colon == std::string_view::npos ? 1 : rank_count(entry.substr(colon + 1)).value_or(1);
    }
  }

  /// The programs of a command that are joined by colons are one job.
  void end_part() {
    ranks_ = ranks_ && count_ ? rank_count(std::to_string(*ranks_ + *count_)) : std::nullopt;
    is_counted_ = is_counted_ || has_count_;
    count_.reset();
    has_count_ = in_arguments_ = false;
  }

  void complete_layout() {
    JobLayout& layout = launch_.layout;
    layout.ranks = product_of(ranks_, tasks_in_set_);
    layout.ranks_per_node = product_of(layout.ranks_per_node, tasks_in_set_);
    Bytes slots = 0;
    Bytes fullest = 0;
    std::set<std::string_view> hosts;
    for (const auto& [host, count] : slots_) {
      hosts.insert(host);
      slots += count;
      fullest = std::max(fullest, count);
    }
    if (!slots_.empty()) {
      layout.nodes = static_cast<Rank>(slots_.size());
      launch_.hosts = hosts_text(hosts);
    }
    if (!is_counted_) layout.ranks = product_of(layout.nodes, layout.ranks_per_node);
    if (!is_counted_ && !layout.ranks && fullest > 1)
      layout.ranks = rank_count(std::to_string(slots));
    if (layout.ranks_per_node || !layout.ranks || !layout.nodes) return;
    if (slots_.size() <= 1 || layout.placement == Placement::cyclic) {
      layout.ranks_per_node = static_cast<Rank>(ceil_div(*layout.ranks, *layout.nodes));
    } else if (*layout.ranks <= slots && fills_slots_) {
      layout.ranks_per_node = static_cast<Rank>(std::min<Bytes>(*layout.ranks, fullest));
    }
  }

  Dialect dialect_;
  LaunchLine launch_;
  std::optional<Rank> ranks_ = 0;
  std::optional<Rank> count_;
  std::optional<Rank> tasks_in_set_ = 1;
  std::map<std::string_view, Bytes> slots_;
  bool has_count_ = false;
  bool is_counted_ = false;
  bool in_arguments_ = false;
  bool fills_slots_ = true;
};

}  // namespace

std::string_view benchmark_program(std::string_view word) {
  if (word.find('=') != std::string_view::npos) return {};
  std::string_view name = base_name(word);
  name = name.substr(std::min(name.find_first_not_of("`\"'("), name.size()));
  name = name.substr(0, name.find_first_of("`\"'):;,"));
  const bool is_known = name.starts_with("osu_") || name.starts_with("IMB-") ||
                        name.ends_with("_perf") || name.ends_with("_perf_mpi");
  return is_known ? name : std::string_view();
}

void keep_assignment(Settings& settings, std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of("\"'"), word.size()));
  const std::size_t sign = word.find('=');
  if (sign == std::string_view::npos) return;
  constexpr std::string_view mca = "OMPI_MCA_";
  const std::string_view name = word.substr(0, sign);
  const auto starts_it = [&](std::string_view prefix) { return name.starts_with(prefix); };
  if (starts_it(mca)) {
    keep_setting(settings, name.substr(mca.size()), word.substr(sign + 1));
  } else if (std::ranges::any_of(Names{"UCX_", "UCC_", "FI_", "I_MPI_", "MPIR_CVAR_", "MPICH_",
                                       "MV2_", "MVP_", "NCCL_", "RCCL_", "HCOLL_", "SHARP_", "PSM"},
                                 starts_it)) {
    keep_setting(settings, name, word.substr(sign + 1));
  }
}

std::optional<LaunchLine> read_launch_line(const std::vector<std::string_view>& words) {
  using enum LaunchReader::Dialect;
  for (std::size_t index = 0; index + 1 < words.size(); ++index) {
    // A prompt or a quotation mark may touch the launcher's name.
    const std::string_view word = words[index];
    const std::string_view name = word.substr(word.find_last_of("/$`\"'>#(") + 1);
    if (is_among(name, {"mpirun", "mpiexec", "mpiexec.hydra", "mpirun.openmpi", "mpirun.mpich",
                        "mpiexec.mpich", "mpirun_rsh", "orterun", "prterun", "aprun", "ibrun"}))
      return LaunchReader(mpirun).read(words, index);
    if (name == "srun" || name == "SBATCH" || (name == "flux" && words[index + 1] == "run"))
      return LaunchReader(scheduler).read(words, index);
    if (name == "jsrun") return LaunchReader(jsrun).read(words, index);
  }
  return std::nullopt;
}

}  // namespace collcast
