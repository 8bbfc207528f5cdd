#include "probes/profiler/interposition.hpp"
#include "probes/profiler/steering/steering.hpp"

// The functions with which a job begins and ends.
namespace collcast::profiler {
namespace {

int on_init(Counter& counter, const auto& next, auto... arguments) {
  if (!Nesting::is_outermost()) return next(arguments...);
  const double entered_s = local_s();
  const int status = next(arguments...);
  counter.add(local_s() - entered_s);
  if (status != 0) return status;
  Steering::start();
  Recorder::start();
  return status;
}

int finalize_as(const char* name) {
  const Nesting nesting;
  Recorder::finish();
  return Next<int>(name)();
}

}  // namespace

REPLACE(Init, 2, on_init)
REPLACE(Init_thread, 4, on_init)

extern "C" int MPI_Finalize() { return finalize_as("MPI_Finalize"); }
extern "C" int PMPI_Finalize() { return finalize_as("PMPI_Finalize"); }

}  // namespace collcast::profiler
