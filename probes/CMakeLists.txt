set(MPI_CXX_SKIP_MPICXX ON)
if(COLLCAST_PROBE_ONLY)
  find_package(MPI REQUIRED COMPONENTS CXX)
else()
  find_package(MPI COMPONENTS CXX)
endif()

file(GLOB record_sources CONFIGURE_DEPENDS profiler/record/*.?pp)
collcast_library(records ${record_sources})
target_link_libraries(collcast_records PUBLIC collcast_models)

# These two are loaded into others' programs. They link no MPI and no NCCL, and show only the names
# that those look for. Where it can be, the C++ library is built in, since a program may need
# another version of it.
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_LINK_OPTIONS -static-libstdc++)
check_cxx_source_compiles("int main() { delete new int; }" COLLCAST_HAS_STATIC_LIBSTDCXX)
unset(CMAKE_REQUIRED_LINK_OPTIONS)
function(collcast_module name)
  add_library(${name} MODULE ${ARGN})
  collcast_configure(${name})
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  if(COLLCAST_HAS_STATIC_LIBSTDCXX AND NOT COLLCAST_SANITIZE)
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  install(TARGETS ${name} LIBRARY DESTINATION lib/collcast)
endfunction()

find_package(Threads REQUIRED)
file(GLOB profiler_sources CONFIGURE_DEPENDS profiler/*.?pp profiler/steering/*.?pp)
collcast_module(collcast-profiler ${profiler_sources})
target_link_libraries(collcast-profiler PRIVATE collcast_records collcast_schedules Threads::Threads ${CMAKE_DL_LIBS})
# It is loaded at start-up, so each thread's variables can lie at a fixed place.
target_compile_options(collcast-profiler PRIVATE -ftls-model=initial-exec)
collcast_module(collcast-nccl-tuner tuner/plugin.cpp)

if(MPI_CXX_FOUND)
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  file(GLOB probe_sources CONFIGURE_DEPENDS mpi/*.?pp stream.hpp)
  list(REMOVE_ITEM probe_sources ${CMAKE_CURRENT_SOURCE_DIR}/mpi/main.cpp)
  add_library(collcast_probing STATIC ${probe_sources})
  collcast_configure(collcast_probing)
  target_link_libraries(collcast_probing PUBLIC collcast_schedules MPI::MPI_CXX OpenMP::OpenMP_CXX)
  # Otherwise the sparse kernel's speed depends on where the linker happens to put its short loop.
  target_compile_options(collcast_probing PUBLIC -falign-loops=32)
  collcast_program(collcast-probe mpi/main.cpp)
  target_link_libraries(collcast-probe PRIVATE collcast_probing)
  install(TARGETS collcast-probe)

  # The wrapper also names MPI's old C++ bindings, which a later version of the library lacks.
  target_link_options(collcast-probe PRIVATE LINKER:--as-needed)
  add_dependencies(collcast-probe collcast-profiler)
else()
  message(STATUS "No MPI was found, so collcast-probe will not be built")
endif()

if(NOT COLLCAST_PROBE_ONLY)
  file(GLOB log_sources CONFIGURE_DEPENDS logs/*.?pp stream.hpp profiler/merge/*.?pp)
  collcast_library(logs ${log_sources})
  target_link_libraries(collcast_logs PUBLIC collcast_files collcast_schedules collcast_records PRIVATE fmt::fmt)

  # Only the command reads OTF2, so a program that links the library does not need it.
  find_path(OTF2_HEADERS otf2/otf2.h REQUIRED)
  find_library(OTF2_LIBRARY otf2 REQUIRED)
  file(GLOB otf2_sources CONFIGURE_DEPENDS otf2/*.?pp)
  add_library(collcast_otf2 STATIC ${otf2_sources})
  collcast_configure(collcast_otf2)
  set_target_properties(collcast_otf2 PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(collcast_otf2 SYSTEM PRIVATE ${OTF2_HEADERS})
  target_link_libraries(collcast_otf2 PUBLIC collcast_models PRIVATE ${OTF2_LIBRARY})
endif()
