#include "collectives/libraries/mpich/table/tree.hpp"

#include <fmt/format.h>

#include <fstream>

#include "models/files/text_file.hpp"

namespace collcast::mpich {
namespace {

/// MPICH does not install its trees, but its library holds each as one string.
bool take_trees(const std::filesystem::path& path, ExportOptions& options) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::ifstream file(path, std::ios::binary);
  std::string generic;
  std::string device;
  bool is_library = false;
  for (std::string text; std::getline(file, text, '\0');) {
    is_library = is_library || text.starts_with("\177ELF");
    const std::size_t first_key = text.find("\"collective=");
    const std::size_t start =
        first_key == std::string::npos ? first_key : text.rfind('{', first_key);
    if (start == std::string::npos) continue;
    if (text.find("MPIR_Ibcast_") != std::string::npos) generic = text.substr(start);
    if (text.find("composition=MPIDI_") != std::string::npos) device = text.substr(start);
  }
  if (generic.empty()) return false;
  options.mpich_tree = std::move(generic);
  options.mpich_has_device = !device.empty() || !is_library;
  options.mpich_device_tree = std::move(device);
  return true;
}

}  // namespace

Json parse_tree(std::string_view text, const std::string& source) {
  constexpr std::ptrdiff_t most_tree_keys = 100'000;
  if (std::ranges::count(text, ':') > most_tree_keys)
    throw InputError({source},
                     fmt::format("the tree has more keys than the limit of {}", most_tree_keys));
  parse_json(text, source);
  return Json::parse(text, nullptr, true, true);
}

std::string capitalised(Collective collective) {
  std::string name = name_of(collective);
  name[0] = static_cast<char>(std::toupper(name[0]));
  return name;
}

std::string function_prefix(Collective collective) {
  return "algorithm=MPIR_" + capitalised(collective) + "_intra_";
}

std::vector<std::string> preconditions_of(Collective collective, const std::string& algorithm) {
  if (is_reduction(collective) && algorithm != "recursive_doubling" && algorithm != "binomial") {
    return collective == Collective::reduce_scatter || algorithm != "rabenseifner"
               ? std::vector<std::string>{"is_commutative=yes"}
               : std::vector<std::string>{"is_op_built_in=yes", "count<pow2"};
  }
  if (collective == Collective::alltoall) return {"is_sendbuf_inplace=no"};
  const bool doubles = algorithm == "scatter_allgather" ||
                       (collective == Collective::allgather && algorithm == "recursive_doubling");
  return doubles ? std::vector<std::string>{"comm_size=pow2"} : std::vector<std::string>{};
}

}  // namespace collcast::mpich

namespace collcast {

RulesFile read_mpich(std::string_view text, const std::string& source) {
  return mpich::read_tree(text, {source});
}

Format formats::mpich_format() {
  using enum Collective;
  return {.library = parse_library("mpich"),
          .expressible = {.options = false},
          .collectives = {allreduce, reduce, bcast, allgather, alltoall},
          .write = write_mpich,
          .recognises =
              [](std::string_view text) {
                return opening_of(text) == '{' &&
                       text.find("collective=") != std::string_view::npos;
              },
          .read = mpich::read_tree,
          .take_built_in = mpich::take_trees,
          .library_files = {"libmpi.so.12", "libmpich.so.12"}};
}

}  // namespace collcast
