# pip needs the module. Any other build makes it if it can, as a package in build/python.
if(SKBUILD)
  set(need REQUIRED)
else()
  set(need QUIET)
  # Debian's own interpreter is the one that has its python3-* packages.
  find_program(Python_EXECUTABLE python3 HINTS /usr/bin)
endif()
find_package(Python ${need} COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  find_package(pybind11 CONFIG ${need})
endif()
if(NOT pybind11_FOUND)
  return()
endif()

Python_add_library(collcast_python MODULE WITH_SOABI module.cpp)
collcast_configure(collcast_python)
target_link_libraries(collcast_python PRIVATE collcast_cli pybind11::headers)
# Two copies of collcast in one process must not take each other's symbols.
target_link_options(collcast_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(collcast_python PROPERTIES OUTPUT_NAME _core INSTALL_RPATH_USE_LINK_PATH ON
                                                 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/collcast)
configure_file(collcast/__init__.py collcast/__init__.py COPYONLY)
install(TARGETS collcast_python LIBRARY DESTINATION collcast COMPONENT python EXCLUDE_FROM_ALL)

# pip also installs the command, with what it launches and preloads.
if(SKBUILD)
  set(programs collcast)
  if(TARGET collcast-probe)
    list(APPEND programs collcast-probe)
  endif()
  add_dependencies(collcast_python ${programs})
  set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${programs} RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  install(TARGETS collcast-profiler collcast-nccl-tuner LIBRARY DESTINATION ${SKBUILD_DATA_DIR}/lib/collcast COMPONENT python)
endif()
