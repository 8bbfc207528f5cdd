find_package(doctest REQUIRED)
# Debian's own interpreter is the one that has its python3-* packages.
find_program(COLLCAST_PYTHON python3 HINTS /usr/bin REQUIRED)
set(shared_folder ${PROJECT_SOURCE_DIR}/../shared)

file(GLOB unit_tests CONFIGURE_DEPENDS models/*.cpp collectives/*.cpp fit/*.cpp probes/*.cpp)
collcast_program(collcast-tests main.cpp ${unit_tests})
target_link_libraries(collcast-tests PRIVATE collcast_data collcast_fit collcast_logs doctest::doctest fmt::fmt)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Optimising the tests themselves costs more time than it saves.
target_compile_options(collcast-tests PRIVATE -O0)
add_test(NAME unit COMMAND collcast-tests)

collcast_program(collcast-time-forecast bench/time_forecast.cpp)
target_link_libraries(collcast-time-forecast PRIVATE collcast_data collcast_collectives)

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
endforeach()
