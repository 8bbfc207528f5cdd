# The probe uses this, so it needs only the standard library.
file(GLOB model_sources CONFIGURE_DEPENDS *.?pp)
collcast_library(models ${model_sources})

if(NOT COLLCAST_PROBE_ONLY)
  file(GLOB file_sources CONFIGURE_DEPENDS files/*.?pp)
  collcast_library(files ${file_sources})
  target_link_libraries(collcast_files PUBLIC collcast_models nlohmann_json::nlohmann_json PRIVATE fmt::fmt ZLIB::ZLIB)
endif()
