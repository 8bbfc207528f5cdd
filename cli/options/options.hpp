#pragma once

#include "cli/commands/command.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "models/change.hpp"
#include "models/vocabulary.hpp"
#include "probes/logs/import.hpp"

// Groups of options that several commands take, and their readers.
namespace collcast::cli {

Flag machine_argument(Flag::Use use = Flag::Use::required_argument);
Flag files_argument(Flag::Use use = Flag::Use::required_argument);
Flag collective_flag(Flag::Use use = Flag::Use::optional);
Flag model_flag();
Flag assume_flag();
Flag groups_flag();

/// The library, datatype, operation and layout of a call.
Flags job_flags();
/// `job_flags`, and the options of one algorithm.
Flags call_flags();
/// Everything in `call_flags` and `model_flag`, but not the ranks or bytes.
Request read_request(const Field& options);

/// Changes to a machine's structure.
Flags topology_flags();
Change read_change(const Machine& machine, const Field& options);
void apply_topology(Machine& machine, const Field& options);
/// The machine in `options`, with any changes to its structure.
std::shared_ptr<const Machine> read_machine_option(const Field& options, Context& context);

/// What a log may leave unsaid.
Flags import_flags();
ImportOptions read_import_options(const Field& options);
/// Those that `--keep` leaves out.
std::function<bool(const Measurement&)> unwanted_rows(const Field& options);
/// Calls `read` on each of the `files`, and on each file in those that are folders. Of a folder's
/// files, one that is no log is passed over with a warning.
void for_each_log(const Field& options, const Context& context, std::vector<std::string>& warnings,
                  const std::function<void(const Context::Input&)>& read);
MeasurementSet read_measurements(const Field& options, const Context& context,
                                 bool keeps_all = false);

std::vector<Bytes> read_sizes(const Field& field);
std::vector<Rank> read_counts(const Field& field);
std::vector<Collective> read_collectives(const Field& field);
/// Those of `assume_flag`.
Premises read_premises(const Field& options);
bool is_set(const Field& options, const std::string& toggle);

/// Reads `KEY=NUMBER,...`. `keys` lists those allowed, or is empty to allow any.
std::map<std::string, double> read_assignments(const Field& field,
                                               const std::vector<std::string>& keys);

}  // namespace collcast::cli
