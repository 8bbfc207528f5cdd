file(GLOB cli_sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
list(REMOVE_ITEM cli_sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_library(collcast_cli STATIC ${cli_sources})
collcast_configure(collcast_cli)
target_link_libraries(collcast_cli PUBLIC collcast_data collcast_fit collcast_logs fmt::fmt)
target_compile_definitions(collcast_cli PUBLIC COLLCAST_VERSION="${PROJECT_VERSION}"
                                               COLLCAST_LIBRARY_ARCHITECTURE="${CMAKE_LIBRARY_ARCHITECTURE}")

collcast_program(collcast main.cpp)
target_link_libraries(collcast PRIVATE collcast_cli CLI11::CLI11)
# Reading the flags is over in a moment, and optimising CLI11 takes long.
target_compile_options(collcast PRIVATE -O0)
install(TARGETS collcast)
