file(GLOB_RECURSE advice_sources CONFIGURE_DEPENDS *.?pp)
collcast_library(advice ${advice_sources})
target_link_libraries(collcast_advice PUBLIC collcast_fit PRIVATE Eigen3::Eigen fmt::fmt)
