# Builds shims from rendered sources. Used by this project and by those that `generate` writes.
include_guard(GLOBAL)

get_filename_component(CUDASHIM_ROOT "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
set(CUDASHIM_SANITIZE "" CACHE STRING "Sanitizers for the shims, as for -fsanitize=")

string(TOLOWER "${CMAKE_SYSTEM_NAME}" CUDASHIM_SYSTEM)
if(NOT EXISTS "${CMAKE_CURRENT_LIST_DIR}/systems/${CUDASHIM_SYSTEM}.cmake")
  message(FATAL_ERROR "cudashim does not support ${CMAKE_SYSTEM_NAME}")
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(CUDASHIM_CPU x86_64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(CUDASHIM_CPU aarch64)
else()
  message(FATAL_ERROR "cudashim does not support the CPU ${CMAKE_SYSTEM_PROCESSOR}")
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  # Only what the parent links gets built, and its settings for its own code stay its own.
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
  set_property(DIRECTORY PROPERTY COMPILE_OPTIONS "")
  set_property(DIRECTORY PROPERTY LINK_OPTIONS "")
  set_property(DIRECTORY PROPERTY LINK_LIBRARIES "")
endif()
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_DEBUG_POSTFIX "")

# The build tree is laid out as an installation is.
set(CUDASHIM_LIB_DIR "${PROJECT_BINARY_DIR}/lib/cudashim")

add_library(cudashim_options INTERFACE)
target_include_directories(cudashim_options INTERFACE "${CUDASHIM_ROOT}/include" "${CUDASHIM_ROOT}/src"
  "${CUDASHIM_ROOT}/src/arch/${CUDASHIM_CPU}" "${CUDASHIM_ROOT}/src/os/${CUDASHIM_SYSTEM}")
# Nothing here may call libstdc++, and the static form must link whatever the user's compiler.
set(cudashim_cxx_flags
  -Os -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-lto -fasynchronous-unwind-tables
  -U_GLIBCXX_ASSERTIONS -U_GLIBCXX_DEBUG -D_GLIBCXX_NO_ASSERTIONS -Wall -Wextra)
target_compile_options(cudashim_options INTERFACE
  "-ffile-prefix-map=${CUDASHIM_ROOT}=." "$<$<COMPILE_LANGUAGE:CXX>:${cudashim_cxx_flags}>")
# The C++ namespace carries a hash of the headers. Static shims of different cudashim versions then
# each get their own code in one link, in place of another's with other structs.
file(GLOB_RECURSE cudashim_headers "${CUDASHIM_ROOT}/src/*.hpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${cudashim_headers})
set(cudashim_hash "")
foreach(header IN LISTS cudashim_headers)
  file(SHA1 "${header}" cudashim_header_hash)
  string(SHA1 cudashim_hash "${cudashim_hash}${cudashim_header_hash}")
endforeach()
string(SUBSTRING ${cudashim_hash} 0 8 cudashim_hash)
target_compile_definitions(cudashim_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:cudashim=cudashim_${cudashim_hash}>")
# The start files would add a constructor.
target_link_options(cudashim_options INTERFACE -nostartfiles)
include("${CMAKE_CURRENT_LIST_DIR}/systems/${CUDASHIM_SYSTEM}.cmake")

# A project that takes us in through FetchContent installs what it bundles, and nothing else of ours.
function(cudashim_install)
  if(PROJECT_IS_TOP_LEVEL)
    install(${ARGN})
  endif()
endfunction()

function(cudashim_add_objects target)
  list(TRANSFORM ARGN REPLACE "(.+)" "${CUDASHIM_ROOT}/src/\\1/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${target} OBJECT ${sources})
  target_link_libraries(${target} PRIVATE cudashim_options)
  # One translation unit is smaller, and quicker to build.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

cudashim_add_objects(cudashim_core support parse os/${CUDASHIM_SYSTEM}/parse os/${CUDASHIM_SYSTEM} search bind)
cudashim_add_objects(cudashim_runtime runtime)
cudashim_add_objects(cudashim_driver driver)

# `link_name` is that of its import library, where the system has those.
function(cudashim_add_shared target soname folder link_name exports)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" LINKER_LANGUAGE C SKIP_BUILD_RPATH ON INSTALL_RPATH "")
  foreach(kind LIBRARY RUNTIME ARCHIVE)
    set_target_properties(${target} PROPERTIES ${kind}_OUTPUT_DIRECTORY "$<1:${CUDASHIM_LIB_DIR}/${folder}>")
  endforeach()
  cudashim_name_shared(${target} "${soname}" "${folder}" ${link_name} "${exports}")
  target_link_libraries(${target} PRIVATE cudashim_options)
  cudashim_install(TARGETS ${target} DESTINATION "lib/cudashim/${folder}")
endfunction()

# Adds the targets cudashim_<name>_<cuda>, with _static and _dropin. Further arguments name the folders
# of src/ that only this shim needs.
function(cudashim_add_shim name cuda soname private_soname sources)
  set(target cudashim_${name}_${cuda})
  set_property(GLOBAL APPEND PROPERTY cudashim_shims "${cuda}/${name}/${soname}/${private_soname}")
  set(trampolines "${CUDASHIM_ROOT}/src/arch/${CUDASHIM_CPU}/trampolines.S")

  add_library(${target}_tables OBJECT "${sources}/shim.cpp")
  add_library(${target}_trampolines OBJECT "${trampolines}")
  set(objects $<TARGET_OBJECTS:${target}_tables> $<TARGET_OBJECTS:cudashim_core>)
  foreach(part IN LISTS ARGN)
    list(APPEND objects $<TARGET_OBJECTS:cudashim_${part}>)
  endforeach()

  add_library(${target}_static STATIC "${trampolines}" ${objects})
  target_compile_definitions(${target}_static PRIVATE CUDASHIM_STATIC)
  set_target_properties(${target}_static PROPERTIES
    OUTPUT_NAME shim_${name} ARCHIVE_OUTPUT_DIRECTORY "$<1:${CUDASHIM_LIB_DIR}/cuda${cuda}>")
  cudashim_install(TARGETS ${target}_static ARCHIVE DESTINATION lib/cudashim/cuda${cuda})

  foreach(part tables trampolines static)
    target_link_libraries(${target}_${part} PRIVATE cudashim_options)
    target_include_directories(${target}_${part} PRIVATE "${sources}")
  endforeach()

  list(APPEND objects $<TARGET_OBJECTS:${target}_trampolines>)
  cudashim_exports_of(exports "${sources}" private)
  cudashim_add_shared(${target} "${private_soname}" cuda${cuda} shim_${name} "${exports}" ${objects})
  cudashim_exports_of(exports "${sources}" dropin)
  cudashim_add_shared(${target}_dropin "${soname}" cuda${cuda}/dropin ${name} "${exports}" ${objects})
endfunction()
