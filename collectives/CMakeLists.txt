# The probe uses this, so it needs only the standard library.
file(GLOB schedule_sources CONFIGURE_DEPENDS schedule/*.?pp algorithms/*.?pp plan/*.?pp libraries/*.?pp libraries/*/*.?pp)
collcast_library(schedules ${schedule_sources})
target_link_libraries(collcast_schedules PUBLIC collcast_models)

if(NOT COLLCAST_PROBE_ONLY)
  file(GLOB_RECURSE forecast_sources CONFIGURE_DEPENDS *.?pp)
  list(REMOVE_ITEM forecast_sources ${schedule_sources})
  collcast_library(collectives ${forecast_sources})
  target_link_libraries(collcast_collectives PUBLIC collcast_schedules PRIVATE collcast_files Eigen3::Eigen fmt::fmt
                                                                         Threads::Threads)
endif()
