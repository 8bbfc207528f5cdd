# The probe uses this, so it needs only the standard library.
collcast_library(models atomic_file.cpp cost.cpp in_network.cpp machine.cpp matrix_market.cpp names.cpp units.cpp)

if(NOT COLLCAST_PROBE_ONLY)
  file(GLOB file_sources CONFIGURE_DEPENDS files/*.cpp)
  collcast_library(files ${file_sources})
  target_link_libraries(collcast_files PUBLIC collcast_models nlohmann_json::nlohmann_json PRIVATE fmt::fmt)
endif()
