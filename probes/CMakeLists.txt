set(MPI_CXX_SKIP_MPICXX ON)
if(COLLCAST_PROBE_ONLY)
  find_package(MPI REQUIRED COMPONENTS CXX)
else()
  find_package(MPI COMPONENTS CXX)
endif()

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

  file(GLOB profiler_sources CONFIGURE_DEPENDS profiler/*.?pp)
  add_library(collcast-profiler MODULE ${profiler_sources})
  collcast_configure(collcast-profiler)
  # Its own MPI calls pass through the wrappers unrecorded. Joined with them, that looks like recursion.
  set_source_files_properties(profiler/recorder.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(collcast-profiler PRIVATE collcast_models MPI::MPI_CXX ${CMAKE_DL_LIBS})
  # It is loaded into others' programs, where only MPI's names may be replaced.
  target_link_options(collcast-profiler PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/profiler/exports.map)
  set_target_properties(collcast-profiler PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                                                     LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  # The wrapper also names MPI's old C++ bindings, which a later version of the library lacks.
  target_link_options(collcast-profiler PRIVATE LINKER:--as-needed)
  target_link_options(collcast-probe PRIVATE LINKER:--as-needed)
  add_dependencies(collcast-probe collcast-profiler)
  install(TARGETS collcast-profiler LIBRARY DESTINATION lib/collcast)
else()
  message(STATUS "No MPI was found, so collcast-probe will not be built")
endif()

if(NOT COLLCAST_PROBE_ONLY)
  file(GLOB log_sources CONFIGURE_DEPENDS logs/*.?pp stream.hpp profiler/settings.hpp)
  collcast_library(logs ${log_sources})
  target_link_libraries(collcast_logs PUBLIC collcast_files collcast_schedules PRIVATE fmt::fmt)
endif()
