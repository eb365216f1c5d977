# Installed as cudashimConfig.cmake by a project that fetched cudashim and calls find_dependency(cudashim).
# That project ships its own shims, so the call only has to succeed. A whole cudashim is used if there is one.
unset(_cudashim_whole)
find_path(_cudashim_whole cudashimShims.cmake NO_CACHE NO_DEFAULT_PATH PATH_SUFFIXES lib/cmake/cudashim
  PATHS ${cudashim_ROOT} ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH ${CMAKE_SYSTEM_PREFIX_PATH})
if(_cudashim_whole)
  include("${_cudashim_whole}/cudashimConfig.cmake")
elseif(cudashim_FIND_COMPONENTS)
  set(cudashim_FOUND FALSE)
  set(cudashim_NOT_FOUND_MESSAGE "${CMAKE_CURRENT_LIST_DIR} only stands in for cudashim, and has no targets")
endif()
