#pragma once

// The C++ interface; docs/library.md has an example. Every function throws collcast::Error on bad
// input, prints nothing, and may be called from several threads at once.

#include "collectives/advice/whatif.hpp"     // what_if
#include "collectives/forecast/predict.hpp"  // predict
#include "collectives/forecast/ratio.hpp"    // ratio_of, ratio_across_machines
#include "collectives/forecast/sweep.hpp"    // sweep
#include "collectives/selection/audit.hpp"   // read_rules, price_rules
#include "collectives/selection/export.hpp"  // restrict_to_format, export_table
#include "collectives/selection/select.hpp"  // select
#include "collectives/spmv/ranking.hpp"      // read_matrix_market, spmv::rank_candidates
#include "data/presets.hpp"                  // load_machine, preset_machine, add_in_network_preset
#include "fit/diagnosis/diagnosis.hpp"       // diagnose
#include "fit/fit.hpp"                       // fit_machine
#include "fit/tuning/tune.hpp"               // tune
#include "fit/validate.hpp"                  // validate
#include "models/files/machine_file.hpp"     // parse_machine, machine_to_text
#include "probes/logs/import.hpp"            // import_files, import_text
#include "probes/logs/profile.hpp"           // read_profile
