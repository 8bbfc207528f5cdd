#pragma once

// The C++ interface; docs/library.md has an example. Every function throws collcast::Error on bad
// input, prints nothing, and may be called from several threads at once.

#include "advice/applications/whatif.hpp"      // what_if
#include "advice/diagnosis/diagnosis.hpp"      // diagnose
#include "advice/selection/select.hpp"         // select
#include "advice/sparse_products/ranking.hpp"  // read_matrix_market, spmv::rank_candidates
#include "advice/tuning/tune.hpp"              // tune
#include "collectives/forecast/predict.hpp"    // predict
#include "collectives/forecast/sweep.hpp"      // sweep
#include "collectives/tables/export.hpp"       // restrict_to_format, export_table
#include "collectives/tables/rules_file.hpp"   // read_rules, price_rules
#include "data/presets.hpp"               // load_machine, preset_machine, add_in_network_preset
#include "fit/fit.hpp"                    // fit_machine
#include "fit/validate.hpp"               // validate
#include "models/files/machine_file.hpp"  // parse_machine, machine_to_text
#include "probes/logs/import.hpp"         // import_files, import_text
#include "probes/logs/profile.hpp"        // read_profile
