find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
find_file(COLLCAST_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js /usr/share/nodejs/chart.js/dist REQUIRED
          DOC "Chart.js 3, which the report embeds")
file(GLOB_RECURSE page_parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} page/*.html page/*.css page/*.js)
collcast_embed(${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp cli/report/report.hpp page_files ${page_parts} ${COLLCAST_CHART_JS})

set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

file(GLOB cli_sources CONFIGURE_DEPENDS */*.?pp)
add_library(collcast_cli STATIC ${cli_sources} ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
collcast_configure(collcast_cli)
set_target_properties(collcast_cli PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(collcast_cli PUBLIC collcast_advice collcast_data collcast_logs fmt::fmt PRIVATE collcast_otf2 PkgConfig::httplib)
target_compile_definitions(collcast_cli PUBLIC COLLCAST_VERSION="${PROJECT_VERSION}"
                                               COLLCAST_LIBRARY_ARCHITECTURE="${CMAKE_LIBRARY_ARCHITECTURE}")

collcast_program(collcast main.cpp)
target_link_libraries(collcast PRIVATE collcast_cli CLI11::CLI11)
add_dependencies(collcast collcast-profiler collcast-nccl-tuner)

# The old kind of search path also serves the libraries that the bundled ones need.
target_link_options(collcast PRIVATE LINKER:--disable-new-dtags)
set_target_properties(collcast PROPERTIES INSTALL_RPATH $ORIGIN/../lib/collcast)
install(TARGETS collcast RUNTIME_DEPENDENCY_SET needed)
install(RUNTIME_DEPENDENCY_SET needed PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|pthread|rt)\\.so"
        LIBRARY DESTINATION lib/collcast COMPONENT bundled_libraries EXCLUDE_FROM_ALL)

add_custom_command(TARGET collcast POST_BUILD COMMAND collcast manual -o collcast.1
                   COMMAND collcast manual --completion -o collcast.bash)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/collcast.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/collcast.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME collcast)
