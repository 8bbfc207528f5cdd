file(GLOB_RECURSE data_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} presets/*.json schemas/*.json)
collcast_embed(${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp data/embedded.hpp embedded_files ${data_files})
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
collcast_library(data embedded.hpp presets.cpp presets.hpp ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
target_link_libraries(collcast_data PUBLIC collcast_files)

install(DIRECTORY examples presets schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/collcast)
