// A tuner plug-in for NCCL 2.28 and later, which carries out the file of `select --format nccl`.
// The types and numbers are those of version 5 of NCCL's interface.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace collcast::tuner {
namespace {

using Result = int;
constexpr Result success = 0;
constexpr Result invalid_usage = 5;

constexpr auto collectives = std::to_array<std::string_view>(
    {"broadcast", "reduce", "allgather", "reducescatter", "allreduce"});
constexpr auto algorithms = std::to_array<std::string_view>(
    {"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"});
constexpr auto protocols = std::to_array<std::string_view>({"ll", "ll128", "simple"});

struct Line {
  int collective = 0;
  std::size_t first_bytes = 0;
  std::size_t last_bytes = 0;
  int algorithm = 0;
  int protocol = 0;
  int channels = 0;
  long nodes = 0;  ///< With `ranks`, -1 for any.
  long ranks = 0;
};

bool read_name(std::istream& cells, std::span<const std::string_view> names, int& number) {
  std::string name;
  cells >> name;
  std::ranges::transform(name, name.begin(), [](unsigned char each) { return std::tolower(each); });
  number = static_cast<int>(std::ranges::find(names, name) - names.begin());
  return number < std::ssize(names);
}

bool read_line(std::string text, Line& line) {
  std::ranges::replace_if(
      text, [](char letter) { return letter == ',' || letter == ';' || letter == '"'; }, ' ');
  std::istringstream cells(text);
  cells.imbue(std::locale::classic());
  std::string surplus;
  return read_name(cells, collectives, line.collective) &&
         cells >> line.first_bytes >> line.last_bytes &&
         read_name(cells, algorithms, line.algorithm) &&
         read_name(cells, protocols, line.protocol) &&
         cells >> line.channels >> line.nodes >> line.ranks && !(cells >> surplus);
}

/// Ranks that chose differently would hang, so one that cannot read the whole file fails at once.
Result refuse(const std::string& place, const char* cause) {
  (void)std::fprintf(stderr, "collcast tuner: %s: %s\n", place.c_str(), cause);
  return invalid_usage;
}

Result start(void** context, std::uint64_t /*communicator*/, std::size_t ranks, std::size_t nodes,
             void* /*logger*/, void* /*domains*/, void* /*constants*/) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): NCCL reads its own settings in the same way.
  const char* const path = std::getenv("NCCL_TUNER_CONFIG_FILE");
  auto lines = std::make_unique<std::vector<Line>>();
  std::ifstream file(path == nullptr ? "" : path);
  if (path != nullptr && !file) return refuse(path, "this node cannot read the file");
  const auto fits = [](long wanted, std::size_t own) {
    return wanted == -1 || std::cmp_equal(wanted, own);
  };
  std::string text;
  for (int number = 1; std::getline(file, text); ++number) {
    text = text.substr(0, text.find('#'));
    if (std::ranges::none_of(text, [](unsigned char each) { return std::isalnum(each); })) continue;
    Line line;
    if (!read_line(text, line)) {
      return refuse(
          path + (":" + std::to_string(number)),
          "expected collective,min_bytes,max_bytes,algorithm,protocol,channels,nodes,ranks");
    }
    if (fits(line.nodes, nodes) && fits(line.ranks, ranks)) lines->push_back(line);
  }
  *context = lines.release();
  return success;
}

/// `costs` is one flat array, by algorithm and then protocol. NCCL takes the cheapest, and has made
/// negative those that it rules out.
Result choose(void* context, int collective, std::size_t bytes, int /*pipelined*/, float* costs,
              int algorithm_count, int protocol_count, int /*is_registered*/, int* channels) {
  for (const Line& line : *static_cast<const std::vector<Line>*>(context)) {
    if (line.collective != collective || bytes < line.first_bytes || bytes > line.last_bytes ||
        line.algorithm >= algorithm_count || line.protocol >= protocol_count)
      continue;
    float& cost = costs[line.algorithm * protocol_count + line.protocol];
    if (cost < 0) continue;
    cost = 0;
    if (line.channels > 0) *channels = line.channels;
    break;
  }
  return success;
}

Result finish(void* context) {
  delete static_cast<std::vector<Line>*>(context);
  return success;
}

}  // namespace

struct Interface {
  const char* name;
  decltype(&start) on_start;
  decltype(&choose) on_call;
  decltype(&finish) on_finish;
};

extern "C" [[gnu::visibility("default")]] const Interface ncclTunerPlugin_v5 = {"collcast", start,
                                                                                choose, finish};

}  // namespace collcast::tuner
