file(GLOB_RECURSE fit_sources CONFIGURE_DEPENDS *.?pp)
collcast_library(fit ${fit_sources})
target_link_libraries(collcast_fit PUBLIC collcast_collectives PRIVATE Ceres::ceres Eigen3::Eigen fmt::fmt)
