// Writes tables that between them force everything that a library's table can name, and lists them
// as JSON. Usage: collcast-forced-tables LIBRARY FOLDER [LIBMPI]
#include <fmt/format.h>

#include <iostream>

#include "advice/selection/candidates.hpp"
#include "collectives/tables/format.hpp"
#include "collectives/tables/premises.hpp"
#include "data/presets.hpp"
#include "models/atomic_file.hpp"
#include "models/files/json.hpp"

namespace collcast {
namespace {

using Choices = std::vector<std::pair<Collective, Choice>>;

class Tables {
 public:
  Tables(const Library& library, std::string folder, const char* library_file)
      : library_(library),
        format_(implementation_of(library).table_format(library).value()),
        folder_(std::move(folder)),
        exporting_{.allows_companions = true} {
    if (library_file != nullptr && format_of(format_).take_built_in != nullptr)
      format_of(format_).take_built_in(library_file, exporting_);
  }

  /// `together` has a choice of several collectives in each table, to save launches. `alone` has
  /// each choice that needs a premise in a table of its own.
  Json write() {
    const Machine machine = preset_machine(default_base);
    SelectOptions options{.job = {.library = library_}};
    restrict_to_format(format_, options);
    std::map<Premises, std::vector<Choices>> rounds;
    Json alone = Json::array();
    for (const Collective collective : options.collectives) {
      std::map<Premises, std::size_t> taken;
      for (const Choice& choice : candidates_for(Forecaster(machine), problem_of(collective),
                                                 options.expressible, every_premise())) {
        if (choice.is_default()) continue;
        const Premises needed = premises_of_rule(problem_of(collective), choice).value();
        const std::size_t round = taken[needed]++;
        rounds[needed].resize(std::max(rounds[needed].size(), round + 1));
        rounds[needed][round].emplace_back(collective, choice);
        if (!needed.empty()) alone.push_back(write_one({{collective, choice}}));
      }
    }
    Json together = Json::array();
    for (const auto& [needed, list] : rounds) {
      for (const Choices& choices : list) together.push_back(write_one(choices));
    }
    return {{"together", together}, {"alone", alone}};
  }

 private:
  [[nodiscard]] Problem problem_of(Collective collective) const {
    return under(library_, {collective, {.ranks = 4}});
  }

  Json write_one(const Choices& choices) {
    const Implementation& library = implementation_of(library_);
    SelectionTable table{library_};
    Json listed = Json::array();
    Environment forcing;
    for (const auto& [collective, choice] : choices) {
      table.blocks.push_back({collective, 2, max_ranks, 2, {{0, choice}}});
      forcing.merge(library.forcing_environment(problem_of(collective), choice));
      listed.push_back(
          {{"collective", name_of(collective)},
           {"algorithm", choice.algorithm},
           {"text", choice.text()},
           {"segment_bytes", choice.segment_bytes},
           {"assumes",
            premise_words(library.premises_of(problem_of(collective), choice).value())}});
    }
    exporting_.path = fmt::format("{}/table-{}", folder_, ++count_);
    const ExportedTable exported = export_table(table, format_, exporting_);
    write_whole_file(exporting_.path, exported.text);
    for (const auto& [path, text] : exported.companions) write_whole_file(path, text);
    return {{"path", exporting_.path},
            {"choices", listed},
            {"assumes", premise_words(premises_of_table(table))},
            {"environment", exported.environment},
            {"forcing", forcing}};
  }

  Library library_;
  TableFormat format_;
  std::string folder_;
  ExportOptions exporting_;
  int count_ = 0;
};

}  // namespace
}  // namespace collcast

int main(int count, char** words) try {
  using namespace collcast;
  if (count < 3) throw Error("usage: collcast-forced-tables LIBRARY FOLDER [LIBMPI]");
  std::cout << to_text(Tables(parse_library(words[1]), words[2], words[3]).write());
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
