# The library's one target, its installation, and the packages.
include(CMakePackageConfigHelpers)
include(cmake/Headers.cmake)

add_library(collcast_library INTERFACE)
add_library(collcast::collcast ALIAS collcast_library)
set_target_properties(collcast_library PROPERTIES EXPORT_NAME collcast)
target_link_libraries(collcast_library INTERFACE collcast_advice collcast_data collcast_logs)
target_include_directories(collcast_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

get_property(libraries GLOBAL PROPERTY collcast_libraries)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/collcast)
install(TARGETS collcast_library ${libraries} EXPORT collcast)
install(EXPORT collcast FILE collcast-targets.cmake NAMESPACE collcast:: DESTINATION ${package_folder})
write_basic_package_version_file(collcast-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/collcast-config.cmake ${PROJECT_BINARY_DIR}/collcast-config-version.cmake DESTINATION ${package_folder})
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# A cluster builds its own probe against its own MPI, from these.
install(DIRECTORY cmake collectives models probes DESTINATION ${CMAKE_INSTALL_DATADIR}/collcast/probe-source
        REGEX "/(files|forecast|logs|otf2|tables|timing|user_algorithms)$" EXCLUDE)
install(FILES CMakeLists.txt DESTINATION ${CMAKE_INSTALL_DATADIR}/collcast/probe-source)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The collcast authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openmpi-bin)
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/PackageContents.cmake)
if(collcast_is_top_level)
  include(CPack)
endif()
