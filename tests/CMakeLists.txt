find_package(doctest REQUIRED)
# Debian's own interpreter is the one that has its python3-* packages.
find_program(COLLCAST_PYTHON python3 HINTS /usr/bin REQUIRED)
set(shared_folder ${PROJECT_SOURCE_DIR}/../shared)

file(GLOB unit_tests CONFIGURE_DEPENDS models/*.cpp collectives/*.cpp fit/*.cpp advice/*.cpp probes/*.cpp fuzz/*_test.cpp support/*.hpp)
collcast_program(collcast-tests main.cpp ${unit_tests})
target_link_libraries(collcast-tests PRIVATE collcast_readers doctest::doctest)
target_compile_definitions(collcast-tests PRIVATE COLLCAST_FUZZ_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/inputs")
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Optimising the tests themselves costs more time than it saves.
target_compile_options(collcast-tests PRIVATE -O0)
add_test(NAME unit COMMAND collcast-tests)

add_library(collcast_readers STATIC fuzz/readers.cpp fuzz/readers.hpp)
collcast_configure(collcast_readers)
target_link_libraries(collcast_readers PUBLIC collcast_cli)
# Every build compiles the entry, so that it is checked like the rest.
add_library(collcast_fuzzing OBJECT fuzz/fuzzer.cpp)
collcast_configure(collcast_fuzzing)
target_link_libraries(collcast_fuzzing PUBLIC collcast_readers)
if(COLLCAST_FUZZ)
  collcast_program(collcast-fuzzer)
  target_link_libraries(collcast-fuzzer PRIVATE collcast_fuzzing -fsanitize=fuzzer)
endif()

collcast_program(collcast-nccl-model bench/nccl_model.cpp)
target_link_libraries(collcast-nccl-model PRIVATE collcast_data collcast_collectives)
collcast_program(collcast-time-forecast bench/time_forecast.cpp)
target_link_libraries(collcast-time-forecast PRIVATE collcast_data collcast_collectives)
collcast_program(collcast-estimates bench/estimates.cpp support/machines.hpp)
target_link_libraries(collcast-estimates PRIVATE collcast_data collcast_collectives fmt::fmt)
collcast_program(collcast-forced-tables mpi/forced_tables.cpp)
target_link_libraries(collcast-forced-tables PRIVATE collcast_advice collcast_data fmt::fmt)

if(TARGET collcast_probing)
  collcast_program(collcast-traffic mpi/traffic.cpp)
  target_link_libraries(collcast-traffic PRIVATE collcast_probing)
  set_target_properties(collcast-traffic PROPERTIES ENABLE_EXPORTS ON)
  collcast_program(collcast-against-eigen mpi/against_eigen.cpp)
  target_link_libraries(collcast-against-eigen PRIVATE collcast_probing Eigen3::Eigen)
  target_compile_definitions(collcast-against-eigen PRIVATE EIGEN_DONT_PARALLELIZE)
  collcast_program(collcast-sent-bytes mpi/sent_bytes.cpp)
  target_link_libraries(collcast-sent-bytes PRIVATE collcast_probing)
endif()

file(GLOB command_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/cli cli/test_*.py)
foreach(file IN LISTS command_tests)
  string(REGEX REPLACE "^test_(.*)\\.py$" "\\1" name ${file})
  add_test(NAME ${name} COMMAND ${COLLCAST_PYTHON} -B -m unittest -v test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cli)
  set_tests_properties(${name} PROPERTIES TIMEOUT 400 SKIP_REGULAR_EXPRESSION "Ran 0 tests"
                       ENVIRONMENT "COLLCAST_BUILD=${PROJECT_BINARY_DIR};COLLCAST_SHARED=${shared_folder}")
  # Ranks that poll need the cores to themselves.
  file(STRINGS cli/${file} starts_ranks REGEX "@needs_mpi")
  if(starts_ranks)
    set_tests_properties(${name} PROPERTIES RUN_SERIAL ON)
  endif()
endforeach()
