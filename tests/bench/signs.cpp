// collcast-signs MACHINE TIMINGS.csv: for each timing, a line of JSON with the signs of its
// forecast. tests/bench/learn_priors.py reads them.
#include <iostream>

#include "collectives/forecast/interval.hpp"
#include "data/presets.hpp"
#include "fit/timings/observation.hpp"
#include "models/files/json.hpp"
#include "models/files/text_file.hpp"
#include "probes/logs/import.hpp"

int main(int count, char** words) try {
  using namespace collcast;
  if (count != 3) throw Error("usage: collcast-signs MACHINE TIMINGS.csv");
  const Machine machine = load_machine(words[1]);
  const Forecaster forecaster(machine);
  for (const Measurement& row : import_text(read_text_file(words[2]), words[2], {}).measurements) {
    const Forecast forecast =
        forecast_of(forecaster, {row, forecaster.problem_for(request_for(row))}).value();
    const Signs& signs = forecast.error->signs;
    const auto by_the_model = [&](const Doubts& doubts, double learned::Doubt::*side,
                                  double factor) {
      return doubts.other_job > 0 ? 0 : std::log(factor) - learned_reach(doubts, side, 0);
    };
    std::cout << Json{{"residual", std::log(row.time_us / forecast.time_us) + signs.log_shift()},
                      {"leanings", signs.leanings.all()},
                      {"below", signs.below.all()},
                      {"above", signs.above.all()},
                      {"given_below", by_the_model(signs.below, &learned::Doubt::below,
                                                   forecast.time_us / forecast.low_us)},
                      {"given_above", by_the_model(signs.above, &learned::Doubt::above,
                                                   forecast.high_us / forecast.time_us)}}
              << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
