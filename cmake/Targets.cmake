# Settings that every target of the project shares.
function(collcast_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Designated initialisers leave out fields on purpose.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                                           $<$<BOOL:${COLLCAST_WERROR}>:-Werror>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/collcast>)
endfunction()

function(collcast_library name)
  add_library(collcast_${name} STATIC ${ARGN})
  collcast_configure(collcast_${name})
  set_target_properties(collcast_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  set_property(GLOBAL APPEND PROPERTY collcast_libraries collcast_${name})
endfunction()

function(collcast_program name)
  add_executable(${name} ${ARGN})
  collcast_configure(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()
