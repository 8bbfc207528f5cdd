# What `collcast/collcast.hpp` includes, directly or not, is installed. Any other header is private.
set(most_public_headers 30)

set(public_headers "")
set(pending include/collcast/collcast.hpp)
while(pending)
  list(POP_FRONT pending header)
  list(APPEND public_headers ${header})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(STRINGS ${header} included REGEX "^#include \"")
  list(TRANSFORM included REPLACE "^#include \"([^\"]*)\".*" "\\1")
  list(REMOVE_ITEM included ${public_headers} ${pending})
  list(APPEND pending ${included})

  cmake_path(GET header PARENT_PATH folder)
  string(REPLACE include/collcast "" folder ${folder})
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/collcast/${folder})
endwhile()

list(LENGTH public_headers count)
if(count GREATER most_public_headers)
  message(SEND_ERROR "${count} headers would be installed, and the limit is ${most_public_headers}: ${public_headers}")
endif()
