#include "collectives/libraries/implementation.hpp"

#include <cctype>

#include "collectives/libraries/picks.hpp"

namespace collcast {
namespace {

/// The classic pairs of an algorithm for short messages and one for long ones (Thakur, Rabenseifner
/// and Gropp), from which most vendors' libraries descend.
Picks textbook_picks(const Problem& problem) {
  constexpr Bytes K = kibibyte;
  switch (problem.collective) {
    case Collective::allreduce:
      return {{"recursive_doubling", problem.commutes() ? 2 * K + 1 : any_size}, {"rabenseifner"}};
    case Collective::reduce:
      if (!problem.commutes()) return {{"in_order_binary"}};
      return {{"binomial", 2 * K + 1}, {"rabenseifner"}};
    case Collective::bcast:
      return {{"binomial", problem.ranks() < 8 ? any_size : 12 * K}, {"scatter_allgather"}};
    case Collective::barrier:
      return {{"bruck"}};
    case Collective::allgather:
      return {{"recursive_doubling", block_at_total(512 * K, problem)}, {"ring"}};
    case Collective::alltoall:
      return {{"modified_bruck", 257}, {"linear", 32 * K + 1}, {"pairwise"}};
    case Collective::reduce_scatter:
      if (!problem.commutes()) return {{"butterfly"}};
      return {{"recursive_halving", block_at_total(512 * K, problem)}, {"ring"}};
    default:
      return {{"binomial"}};
  }
}

bool is_assumed_two_level(const Problem& problem) {
  return has_shared_nodes(problem.layout) && problem.commutes() &&
         find_algorithm(problem.collective, "two_level") != nullptr;
}

/// libfabric's RxM sends a message whole if it fits a buffer. Up to its SAR limit, which is eight
/// buffers unless set and never less than one, it sends it in parts, and still with no handshake.
Environment rxm_eager_limit(const Implementation::EagerLimit& limit) {
  constexpr Bytes usual_buffer = 16 * kibibyte;
  // A rank posts thousands of these.
  constexpr Bytes largest_buffer = 256 * kibibyte;
  const Bytes buffer = limit.is_lowered ? std::min(limit.bytes, usual_buffer)
                                        : std::clamp(limit.bytes, usual_buffer, largest_buffer);
  const Bytes in_parts = limit.is_lowered ? limit.bytes : std::max(limit.bytes, 8 * buffer);
  return {{"FI_OFI_RXM_BUFFER_SIZE", std::to_string(buffer)},
          {"FI_OFI_RXM_SAR_LIMIT", std::to_string(in_parts)}};
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): overriders change it.
Schedule Implementation::build(const Algorithm& entry, Problem problem) const {
  return entry.build(problem);
}

const std::vector<Algorithm>& Implementation::gpu_algorithms() const {
  static const std::vector<Algorithm> none;
  return none;
}

std::optional<std::string> Implementation::objection_to(const Algorithm& /*entry*/,
                                                        const Problem& /*problem*/) const {
  return std::nullopt;
}

std::optional<Premises> Implementation::premises_of(const Problem& problem,
                                                    const Choice& choice) const {
  const Algorithm& entry = *choice.resolved(problem.collective, problem.library).entry;
  if (entry.is(Algorithm::two_ranks)) return std::nullopt;
  // Switches are given only predefined operations, on whole vectors.
  if (choice.is_default() || entry.is(Algorithm::in_network)) return Premises{};
  // MPI requires the ranks of a reduction to pass the same datatype.
  if (is_reduction(problem.collective))
    return entry.is(Algorithm::keeps_order) ? Premises{} : Premises{Premise::commutative};
  // Ranks whose elements differ in length cut the buffer in different places.
  const bool cuts = choice.segment_bytes > 0 || entry.name == "split_binary_tree" ||
                    entry.name.starts_with("scatter_allgather");
  return cuts ? Premises{Premise::same_datatypes} : Premises{};
}

bool Implementation::knows_default(const Library& /*library*/, Collective /*collective*/) const {
  return false;
}

Schedule Implementation::default_schedule(const Problem& problem) const {
  return build_pick(problem,
                    is_assumed_two_level(problem) ? Picks{{"two_level"}} : textbook_picks(problem));
}

std::vector<Bytes> Implementation::switch_points(const Problem& problem) const {
  return switch_points_of(
      textbook_picks(is_assumed_two_level(problem) ? among_leaders(problem) : problem));
}

std::string Implementation::assumed_default(const Problem& problem) const {
  return is_assumed_two_level(problem) ? "it is taken to work within each node first, and then by "
                                         "a textbook algorithm between the nodes"
                                       : "a textbook algorithm is assumed";
}

Environment Implementation::forcing_environment(const Problem& /*problem*/,
                                                const Choice& /*choice*/) const {
  return {};
}

// Most libraries send between nodes through UCX or libfabric, and each ignores the other's names.
Environment Implementation::eager_limit_environment(const Library& /*library*/,
                                                    const EagerLimit& limit) const {
  if (limit.path == Path::within_node) return {};
  Environment settings = rxm_eager_limit(limit);
  settings["UCX_RNDV_THRESH"] = std::to_string(limit.bytes + 1);
  settings["FI_CXI_RDZV_THRESHOLD"] = std::to_string(limit.bytes);
  return settings;
}

Environment Implementation::fast_transport_environment(const Library& /*library*/) const {
  return {{"UCX_TLS", "^tcp"}, {"FI_PROVIDER", "^tcp,sockets"}};
}

std::vector<std::string> Implementation::forwarding_arguments(
    std::string_view /*launcher*/, const Environment& /*environment*/) const {
  return {};
}

std::optional<TableFormat> Implementation::table_format(const Library& /*library*/) const {
  return std::nullopt;
}

std::vector<Choice> Implementation::table_choices(const Library& /*library*/,
                                                  const Algorithm& entry) const {
  return {choice_of(entry)};
}

std::vector<Collective> Implementation::also_governed(const Problem& /*problem*/) const {
  return {};
}

std::optional<std::string> default_caveat(const Problem& problem) {
  const Implementation& library = implementation_of(problem.library);
  if (problem.collective == Collective::pingpong ||
      library.knows_default(problem.library, problem.collective))
    return std::nullopt;
  return "the default " + name_of(problem.collective) + " of " + problem.library.title() +
         " is unknown, so " + library.assumed_default(problem);
}

std::string export_line(const Environment& environment) {
  std::string line = environment.empty() ? "" : "export";
  for (const auto& [name, value] : environment) line += " " + name + "=" + shell_word(value);
  return line;
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./,:=+@").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  std::string word = "'";
  for (const char letter : text)
    word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

}  // namespace collcast
