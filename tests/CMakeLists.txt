find_package(doctest REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS models/*.cpp collectives/*.cpp fit/*.cpp probes/*.cpp)
collcast_program(collcast-tests main.cpp ${unit_tests})
target_link_libraries(collcast-tests PRIVATE collcast_collectives doctest::doctest fmt::fmt)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Optimising the tests themselves costs more time than it saves.
target_compile_options(collcast-tests PRIVATE -O0)
add_test(NAME unit COMMAND collcast-tests)
