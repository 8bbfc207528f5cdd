#pragma once

// The C++ interface; docs/library.md has an example. Every function throws collcast::Error on bad
// input, prints nothing, and may be called from several threads at once.
//
// Start from a Machine: a preset, a file, or a fit of timings. Change it if you like, then ask.

#include "advice/applications/whatif.hpp"      // what_if
#include "advice/diagnosis/diagnosis.hpp"      // diagnose
#include "advice/selection/select.hpp"         // select, restrict_to_format, price_rules
#include "advice/sparse_products/ranking.hpp"  // read_matrix_market, spmv::rank_candidates
#include "advice/tuning/tune.hpp"              // tune
#include "collectives/forecast/predict.hpp"    // predict, sweep, ratio_of, ratio_across_machines
#include "collectives/tables/rules_file.hpp"   // export_table, read_rules
#include "data/presets.hpp"               // load_machine, preset_machine, add_in_network_preset
#include "fit/fit.hpp"                    // fit_machine
#include "fit/validate.hpp"               // validate
#include "models/change.hpp"              // Change
#include "models/files/machine_file.hpp"  // parse_machine, machine_to_text
#include "probes/logs/import.hpp"         // import_files, import_text, read_profile
