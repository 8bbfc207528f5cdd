#include "probes/mpi/options.hpp"

#include <getopt.h>

#include <cmath>
#include <functional>

namespace collcast::probe {

const char* const usage =
    R"(collcast-probe times this machine. Start it under mpirun or srun, or through `collcast probe`.

  mpirun -np 2 collcast-probe --quick -o node.json
  srun -N 8 collcast-probe --collectives allreduce,reduce -o cluster.json
  mpirun -np 6 collcast-probe --execute --collectives allreduce --algorithms ring --sizes 1MiB

  -o, --output FILE      where the measurements go (default: standard output)
  --overwrite            let the output replace the matrix of --spmv
  --quick                fewer sizes, in a few seconds
  --budget SECONDS       time to spend (default: 5 with --quick, else 40)
  --samples N            least samples before a median counts as stable
  --seed N               of the sizes and their order
  --no-point-to-point    time collectives only
  --collectives LIST     also time these in the library, by default and with each algorithm forced
  --algorithms LIST      only these
  --sizes LIST           for the collectives
  --ranks LIST           run them on the first N ranks, for each N (default: all)
  --datatype, --root, --segment-bytes, --fanout
                         as for `collcast predict`
  --case C,A,RANKS,BYTES,SEGMENT,FANOUT[,PPN]
                         time just this call, on PPN ranks of each node; may be repeated
  --execute              run collcast's own schedules, and compare their results with the library's
  --ppn K                with --execute: treat each K ranks as a node
  --switch [IPV4:]PORT   with --execute: also run in-network Allreduce and Barrier through this aggregator
  --aggregate [IPV4:]PORT
                         be that aggregator, without MPI, on loopback unless an address is given
  --survey               time every node's link, for `collcast diagnose`
  --compute              also time memory, cache and threads, for `collcast spmv`
  --spmv MATRIX          time only its product, with --ppn cores a node and the candidates in --algorithms
  --library              print the MPI library's name and version, without a launcher
  --stream               print each result as it comes, for `collcast`
)";

namespace {

int whole_number(const std::string& text) {
  const double value = to_number(text).value_or(-1);
  if (!(value >= 0 && value <= max_ranks) || value != std::floor(value))
    throw Error("\"" + text + "\" is not a whole number in range");
  return static_cast<int>(value);
}

double seconds(const std::string& text) {
  const double value = to_number(text).value_or(0);
  if (!(value > 0)) throw Error("\"" + text + "\" is not a positive number of seconds");
  return value;
}

template <typename Item, typename Parser>
void parse_list(const std::string& text, std::vector<Item>& items, const Parser& parse) {
  for (const std::string& item : split(text, ',')) items.push_back(parse(item));
}

Case parse_case(const std::string& text) {
  const std::vector<std::string> fields = split(text, ',');
  if (fields.size() != 6 && fields.size() != 7)
    throw Error("--case takes COLLECTIVE,ALGORITHM,RANKS,BYTES,SEGMENT,FANOUT[,PPN]");
  Case call{{{parse_named<Collective>(fields[0]), {.ranks = whole_number(fields[2])}}}, fields[1]};
  call.problem.segment_bytes = parse_bytes(fields[4]);
  if (!fields[5].empty()) call.problem.fanout = whole_number(fields[5]);
  if (fields.size() == 7) call.ranks_per_node = whole_number(fields[6]);
  call.problem.set_bytes(parse_bytes(fields[3]));
  return call;
}

struct Flag {
  const char* name;
  int argument;
  std::function<void(const std::string&)> apply;
};

std::vector<Flag> flags_of(Options& options) {
  using Text = const std::string&;
  return {
      {"output", required_argument, [&](Text value) { options.output = value; }},
      {"help", no_argument, [&](Text) { options.task = Options::Task::help; }},
      {"library", no_argument, [&](Text) { options.task = Options::Task::library; }},
      {"execute", no_argument, [&](Text) { options.task = Options::Task::execute; }},
      {"switch", required_argument, [&](Text value) { options.switch_address = value; }},
      {"aggregate", required_argument,
       [&](Text value) {
         options.switch_address = value;
         options.task = Options::Task::aggregate;
       }},
      {"overwrite", no_argument, [&](Text) { options.may_overwrite = true; }},
      {"stream", no_argument, [&](Text) { options.stream = true; }},
      {"compute", no_argument, [&](Text) { options.compute = true; }},
      {"survey", no_argument, [&](Text) { options.survey = true; }},
      {"spmv", required_argument, [&](Text value) { options.matrix = value; }},
      {"json", no_argument, [](Text) {}},
      {"quick", no_argument, [&](Text) { options.quick = true; }},
      {"no-point-to-point", no_argument, [&](Text) { options.point_to_point = false; }},
      {"budget", required_argument, [&](Text value) { options.budget_s = seconds(value); }},
      {"samples", required_argument,
       [&](Text value) { options.least_samples = std::max(1, whole_number(value)); }},
      {"seed", required_argument, [&](Text value) { options.seed = whole_number(value); }},
      {"collectives", required_argument,
       [&](Text value) { parse_list(value, options.collectives, parse_named<Collective>); }},
      {"algorithms", required_argument,
       [&](Text value) { options.algorithms = split(value, ','); }},
      {"sizes", required_argument,
       [&](Text value) { parse_list(value, options.sizes, parse_bytes); }},
      {"ranks", required_argument,
       [&](Text value) { parse_list(value, options.ranks, whole_number); }},
      {"case", required_argument, [&](Text value) { options.cases.push_back(parse_case(value)); }},
      {"datatype", required_argument,
       [&](Text value) { options.datatype = parse_named<Datatype>(value); }},
      {"root", required_argument, [&](Text value) { options.call.root = whole_number(value); }},
      {"segment-bytes", required_argument,
       [&](Text value) { options.call.segment_bytes = parse_bytes(value); }},
      {"fanout", required_argument, [&](Text value) { options.call.fanout = whole_number(value); }},
      {"ppn", required_argument,
       [&](Text value) { options.call.layout.ranks_per_node = whole_number(value); }},
  };
}

}  // namespace

Options parse_options(int count, char** arguments) {
  Options options;
  const std::vector<Flag> flags = flags_of(options);
  std::vector<option> table;
  table.reserve(flags.size() + 1);
  for (const Flag& flag : flags) table.push_back({flag.name, flag.argument, nullptr, 0});
  table.push_back({});
  opterr = 0;
  int index = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started yet.
  const auto next = [&] { return getopt_long(count, arguments, "o:h", table.data(), &index); };
  for (int letter = next(); letter != -1; letter = next()) {
    if (letter == '?')
      throw Error(std::string("bad option ") + arguments[optind - 1] + "; see --help");
    if (letter != 0) index = letter == 'o' ? 0 : 1;
    flags[index].apply(optarg == nullptr ? "" : optarg);
  }
  if (optind < count)
    throw Error(std::string("unexpected argument ") + arguments[optind] + "; see --help");
  return options;
}

}  // namespace collcast::probe
