# The probe uses this, so it needs only the standard library.
file(GLOB schedule_sources CONFIGURE_DEPENDS schedule/*.cpp algorithms/*.cpp)
collcast_library(schedules ${schedule_sources} spmv/exchange.cpp)
target_link_libraries(collcast_schedules PUBLIC collcast_models)

if(NOT COLLCAST_PROBE_ONLY)
  file(GLOB forecast_sources CONFIGURE_DEPENDS timing/*.cpp forecast/*.cpp selection/*.cpp)
  collcast_library(collectives ${forecast_sources} spmv/kernel_cost.cpp spmv/ranking.cpp)
  target_link_libraries(collcast_collectives PUBLIC collcast_schedules PRIVATE collcast_files fmt::fmt Threads::Threads)
endif()
