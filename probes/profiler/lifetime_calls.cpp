#include <link.h>

#include <cstdio>
#include <cstdlib>
#include <limits>
#include <set>

#include "probes/profiler/interposition.hpp"

// The functions with which a job or a communicator begins and ends.
namespace collcast::profiler {
namespace {

/// The files that hold an MPI library. The profiler brings its own with it.
std::set<std::string> loaded_libraries() {
  std::vector<std::string> files;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &files);
  std::set<std::string> libraries;
  for (const std::string& file : files) {
    void* const object = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (object == nullptr) continue;
    if (Dl_info place{}; dladdr(dlsym(object, "PMPI_Get_library_version"), &place) != 0)
      libraries.insert(place.dli_fname);
    dlclose(object);
  }
  return libraries;
}

int on_init(Counter& counter, auto next, auto... arguments) {
  if (!Nesting::is_outermost()) return next(arguments...);
  if (const std::set<std::string> libraries = loaded_libraries(); libraries.size() > 1) {
    (void)std::fprintf(stderr,
                       "collcast profiler: it was built for another MPI library than the program "
                       "(%s); build the probe with the program's, and name that with --probe\n",
                       join({libraries.begin(), libraries.end()}, " and ").c_str());
    std::_Exit(2);
  }
  const double entered_s = local_s();
  const int status = next(arguments...);
  if (status == MPI_SUCCESS) Recorder::start();
  counter.add(local_s() - entered_s);
  return status;
}

int finalize_as(const char* symbol) {
  const Nesting nesting;
  Recorder::finish();
  return reinterpret_cast<decltype(&MPI_Finalize)>(dlsym(RTLD_NEXT, symbol))();
}

/// Freeing is collective, but real libraries do not wait in it and programs rely on that.
int on_free(Counter& /*counter*/, auto next, MPI_Comm* ranks) {
  constexpr double patience_s = 0.1;
  Recorder* const recorder = Recorder::active;
  if (recorder == nullptr || recorder->release(*ranks, patience_s)) return next(ranks);
  *ranks = MPI_COMM_NULL;
  return MPI_SUCCESS;
}

int on_disconnect(Counter& /*counter*/, auto next, MPI_Comm* ranks) {
  if (Recorder* const recorder = Recorder::active)
    recorder->release(*ranks, std::numeric_limits<double>::infinity());
  return next(ranks);
}

}  // namespace

REPLACE(Init, 2, on_init)
REPLACE(Init_thread, 4, on_init)
REPLACE(Comm_free, 1, on_free)
REPLACE(Comm_disconnect, 1, on_disconnect)

extern "C" int MPI_Finalize() { return finalize_as("MPI_Finalize"); }
extern "C" int PMPI_Finalize() { return finalize_as("PMPI_Finalize"); }

}  // namespace collcast::profiler
