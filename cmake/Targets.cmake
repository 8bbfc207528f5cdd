# Settings that every target of the project shares.
function(collcast_configure target)
  if(COLLCAST_UNITY)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 32)
  endif()
  # A static library need not wait for those that it links.
  set_target_properties(${target} PROPERTIES OPTIMIZE_DEPENDENCIES ON)
  set_property(GLOBAL APPEND PROPERTY collcast_targets ${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Otherwise GCC inlines no public function in position-independent code.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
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

# Writes `output`, which defines the function `accessor` of `header` as a map from each file's name to its text.
function(collcast_embed output header accessor)
  set(entries "")
  foreach(name IN LISTS ARGN)
    get_filename_component(path ${name} ABSOLUTE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    if(IS_ABSOLUTE ${name})
      get_filename_component(name ${name} NAME)
    endif()
    file(READ ${path} text)
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded.cpp.in ${output} @ONLY)
endfunction()
