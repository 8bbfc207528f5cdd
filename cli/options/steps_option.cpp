#include "cli/options/steps_option.hpp"

#include "collectives/algorithms/catalogue.hpp"
#include "models/files/text_file.hpp"

namespace collcast::cli {
namespace {

OwnAlgorithm read_any_steps(const Field& field, const Context& context, Rank ranks) {
  if (field.json().is_array() || field.json().contains("steps")) return read_steps(field, ranks);
  const Context::Input input =
      field.json().is_string() && context.may_read_files()
          ? Context::Input{field.text(), read_text_file(field.text(), max_own_file_bytes)}
          : context.input(field);
  return parse_own_algorithm(input.text, input.name, ranks);
}

}  // namespace

Flag steps_flag() {
  return {"steps", Flag::Type::steps,
          "An algorithm of your own: a JSON list of steps, or a GOAL file"};
}

CheckedAlgorithm read_steps_option(const Field& field, const Context& context,
                                   const Problem& problem) {
  OwnAlgorithm algorithm = read_any_steps(field, context, problem.ranks());
  // It must not pass for a built-in one, in a table or a chart.
  if (find_algorithm(problem.collective, algorithm.name, problem.library) != nullptr)
    algorithm.name = "own_" + algorithm.name;
  try {
    Proof proof = prove(problem, algorithm);
    return {std::move(algorithm), std::move(proof)};
  } catch (const Error& error) {
    field.fail(error.what());
  }
}

}  // namespace collcast::cli
