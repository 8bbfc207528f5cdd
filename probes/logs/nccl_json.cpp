// What nccl-tests writes under `-J FILE`.
#include <fmt/format.h>

#include "models/files/json_document.hpp"
#include "models/files/text_file.hpp"
#include "probes/logs/job.hpp"
#include "probes/logs/nccl_debug.hpp"

namespace collcast {
namespace {

Measurement pattern_of_json(const Field& root, const Log& log) {
  const std::vector<Field> words = root.items_of("args");
  const std::string command = words.empty() ? "" : words[0].text();
  const std::string program(benchmark_program(command));
  std::optional<Collective> collective =
      find_named<Collective>(program.substr(0, program.rfind("_perf")));
  if (!collective && !program.empty()) root["args"].fail("there is no model for " + program);
  if (!collective) collective = log.options.collective;
  if (!collective) root.fail("this does not say which collective ran; name it with --collective");

  Measurement pattern{.kind = *collective, .statistic = Statistic::mean, .gpu_buffers = true};
  Rank version = 0;
  root.read_count("nccl_version", version, 0);
  pattern.library = version == 0 ? "NCCL"
                                 : fmt::format("NCCL {}.{}.{}", version / 10000,
                                               version / 100 % 100, version % 100);
  RankList ranks;
  for (const Field& device : root["config"].items_of("devices")) {
    const auto text_of = [&](const char* key) {
      const std::optional<Field> member = device.find(key);
      return member && member->json().is_string()
                 ? std::string_view(member->json().get_ref<const std::string&>())
                 : std::string_view();
    };
    RankList::Entry entry{.host = text_of("hostname"), .bus = text_of("device_hex")};
    device.read_count("device", entry.device, 0);
    device.read_count("group", entry.group, 0);
    ranks.add(device["rank"].count(0), entry);
    pattern.gpu = text_of("device_info").substr(0, 60);
  }
  if (const std::optional<Rank> count = ranks.ranks()) {
    const JobLayout layout = ranks.layout(*count);
    pattern.ranks = layout.ranks;
    pattern.ranks_per_node = layout.ranks_per_node;
    pattern.placement = layout.placement;
    pattern.groups = ranks.groups();
    pattern.hosts = ranks.hosts();
  }
  Settings settings;
  for (const Field& variable : root.items_of("env")) keep_assignment(settings, variable.text());
  describe_nccl_settings(pattern, std::move(settings));
  return pattern;
}

}  // namespace

bool read_nccl_json(Log& log) {
  if (opening_of(log.text) != '{' || !log.mentions({"\"out_of_place\""})) return false;
  return read_json(log.text, log.place(0).file, [&](const Field& root) {
    const Measurement pattern = pattern_of_json(root, log);
    for (const Field& result : root["results"].items()) {
      const std::optional<Field> timed = result.find("out_of_place");
      if (!timed) continue;
      if (!timed->find("time")) timed->fail("this is the host's time (-C 1), not the collective's");
      Measurement row = pattern;
      row.datatype = result["type"].parsed([](const std::string& name) {
        const std::optional<Datatype> known = nccl_datatype(name);
        return known ? *known : parse_named<Datatype>(name);
      });
      row.bytes = std::min(max_bytes, result["count"].bytes() * width_of(*row.datatype));
      row.time_us = (*timed)["time"].number();
      if (const auto op = result.find("redop"))
        row.op = find_named<Op>(op->text()).value_or(Op::sum);
      if (const auto wrong = timed->find("nwrong"); wrong && wrong->json().is_number())
        row.wrong_results = wrong->json().get<double>() > 0;
      log.add(std::move(row), 0);
    }
    return true;
  });
}

}  // namespace collcast
