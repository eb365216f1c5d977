# Builds shims from rendered sources. Used by this project and by those that `generate` writes.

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

# The start of this project's target names. One build may hold cudashim and several generated projects.
set(CUDASHIM_PREFIX cudashim)
if(TARGET cudashim_options)
  string(SHA1 CUDASHIM_PREFIX "${PROJECT_BINARY_DIR}")
  string(REGEX REPLACE "^(........).*" "cudashim_\\1" CUDASHIM_PREFIX ${CUDASHIM_PREFIX})
endif()
set(cudashim_options ${CUDASHIM_PREFIX}_options)

add_library(${cudashim_options} INTERFACE)
target_include_directories(${cudashim_options} INTERFACE "${CUDASHIM_ROOT}/include" "${CUDASHIM_ROOT}/src"
  "${CUDASHIM_ROOT}/src/arch/${CUDASHIM_CPU}" "${CUDASHIM_ROOT}/src/os/${CUDASHIM_SYSTEM}")
# Nothing here may call libstdc++, and the static form must link whatever the user's compiler.
set(cudashim_cxx_flags
  -Os -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-lto
  -U_GLIBCXX_ASSERTIONS -U_GLIBCXX_DEBUG -D_GLIBCXX_NO_ASSERTIONS -Wall -Wextra)
target_compile_options(${cudashim_options} INTERFACE
  "-ffile-prefix-map=${CUDASHIM_ROOT}=." "$<$<COMPILE_LANGUAGE:CXX>:${cudashim_cxx_flags}>")
# GCC's -Os leaves on some passes that make this code larger, by about a fiftieth.
target_compile_options(${cudashim_options} INTERFACE
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-partial-inlining;-fno-move-loop-invariants;-fno-caller-saves>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  target_compile_options(${cudashim_options} INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Oz>")
endif()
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
target_compile_definitions(${cudashim_options} INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:cudashim=cudashim_${cudashim_hash}>")
# The start files would add a constructor.
target_link_options(${cudashim_options} INTERFACE -nostartfiles)
include("${CMAKE_CURRENT_LIST_DIR}/systems/${CUDASHIM_SYSTEM}.cmake")

# A project that takes us in through FetchContent installs what it bundles, and nothing else of ours.
function(cudashim_install)
  if(PROJECT_IS_TOP_LEVEL)
    install(${ARGN})
  endif()
endfunction()

function(cudashim_glob_sources result)
  list(TRANSFORM ARGN REPLACE "(.+)" "${CUDASHIM_ROOT}/src/\\1.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

function(cudashim_add_objects name)
  set(target ${CUDASHIM_PREFIX}_${name})
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PRIVATE ${cudashim_options})
  # One translation unit is smaller, and quicker to build.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Other libraries' constructors run inside the core, and a backtrace or an exception has to get
# through it. The helpers only list and read files. They go without unwind tables, which would be a
# tenth of what the static form adds to a program. Debuggers follow their frame pointers.
cudashim_glob_sources(core bind/* search/search search/loading search/driver
  os/${CUDASHIM_SYSTEM}/loading os/${CUDASHIM_SYSTEM}/preloaded_tools)
cudashim_glob_sources(helpers support/* parse/* os/${CUDASHIM_SYSTEM}/parse/* os/${CUDASHIM_SYSTEM}/* search/*)
list(REMOVE_ITEM helpers ${core})
cudashim_add_objects(core ${core})
cudashim_add_objects(helpers ${helpers})
# Every shim uses nearly all of them, so a section for each would only make each archive larger.
set_target_properties(${CUDASHIM_PREFIX}_helpers PROPERTIES
  _cudashim_without_unwind_tables ON _cudashim_is_always_linked ON)
foreach(part IN ITEMS runtime driver)
  cudashim_glob_sources(sources ${part}/*)
  cudashim_add_objects(${part} ${sources})
endforeach()

# For a build of many shims, whose tables would spend most of their time reading the same headers.
function(cudashim_precompile_headers)
  file(CONFIGURE OUTPUT headers.cpp CONTENT "")
  add_library(${CUDASHIM_PREFIX}_headers OBJECT "${CMAKE_CURRENT_BINARY_DIR}/headers.cpp")
  target_link_libraries(${CUDASHIM_PREFIX}_headers PRIVATE ${cudashim_options})
  target_precompile_headers(${CUDASHIM_PREFIX}_headers PRIVATE "${CUDASHIM_ROOT}/src/shim.hpp")
endfunction()

# `link_name` is that of its import library, where the system has those.
function(cudashim_add_shared target soname folder link_name exports)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" LINKER_LANGUAGE C SKIP_BUILD_RPATH ON INSTALL_RPATH "")
  foreach(kind LIBRARY RUNTIME ARCHIVE)
    set_target_properties(${target} PROPERTIES ${kind}_OUTPUT_DIRECTORY "$<1:${CUDASHIM_LIB_DIR}/${folder}>")
  endforeach()
  cudashim_name_shared(${target} "${soname}" "${folder}" ${link_name} "${exports}")
  target_link_libraries(${target} PRIVATE ${cudashim_options})
  cudashim_install_shared(${target} "${soname}" "lib/cudashim/${folder}")
endfunction()

function(cudashim_write_pc package folder libraries)
  file(WRITE "${PROJECT_BINARY_DIR}/lib/pkgconfig/${package}.pc" "prefix=\${pcfiledir}/../..
libdir=\${prefix}/lib/cudashim/${folder}

Name: ${package}
Description: A stub that finds the real CUDA library at its first call
Version: ${PROJECT_VERSION}
Cflags: -I\${prefix}/include
Libs: -L\${libdir} ${libraries}
")
endfunction()
file(REMOVE_RECURSE "${PROJECT_BINARY_DIR}/lib/pkgconfig")

# Adds the targets cudashim_<NAME>_<CUDA>, with _static and _dropin, and their pkg-config files.
function(cudashim_add_shim)
  cmake_parse_arguments(PARSE_ARGV 0 shim "" "NAME;CUDA;SONAME;PRIVATE_SONAME;SOURCES" "HOOKS")
  set(target ${CUDASHIM_PREFIX}_${shim_NAME}_${shim_CUDA})
  set(folder cuda${shim_CUDA})

  add_library(${target}_tables OBJECT "${shim_SOURCES}/shim.cpp")
  target_link_libraries(${target}_tables PRIVATE ${cudashim_options})
  if(TARGET ${CUDASHIM_PREFIX}_headers)
    target_precompile_headers(${target}_tables REUSE_FROM ${CUDASHIM_PREFIX}_headers)
  endif()
  set(trampolines "${CUDASHIM_ROOT}/src/arch/${CUDASHIM_CPU}/trampolines.S")
  set(parts $<TARGET_OBJECTS:${target}_tables>)
  foreach(part IN LISTS shim_HOOKS)
    list(APPEND parts $<TARGET_OBJECTS:${CUDASHIM_PREFIX}_${part}>)
  endforeach()

  add_library(${target}_entries OBJECT "${trampolines}")
  target_link_libraries(${target}_entries PRIVATE ${cudashim_options})
  target_compile_definitions(${target}_entries PRIVATE CUDASHIM_STATIC CUDASHIM_FORM="static")
  add_library(${target}_static STATIC ${parts} $<TARGET_OBJECTS:${target}_entries>)
  set(core $<TARGET_OBJECTS:${CUDASHIM_PREFIX}_core> $<TARGET_OBJECTS:${CUDASHIM_PREFIX}_helpers>)
  cudashim_add_core_to_archive(${target}_static ${core})
  set_target_properties(${target}_static PROPERTIES _cudashim_hooks "${shim_HOOKS}"
    OUTPUT_NAME shim_${shim_NAME} ARCHIVE_OUTPUT_DIRECTORY "$<1:${CUDASHIM_LIB_DIR}/${folder}>")
  cudashim_install(TARGETS ${target}_static ARCHIVE DESTINATION lib/cudashim/${folder})

  list(PREPEND parts "${trampolines}" ${core})
  cudashim_exports_of(exports "${shim_SOURCES}" private)
  cudashim_add_shared(${target} "${shim_PRIVATE_SONAME}" ${folder} shim_${shim_NAME} "${exports}" ${parts})
  target_compile_definitions(${target} PRIVATE CUDASHIM_PRIVATE CUDASHIM_FORM="private")

  cudashim_exports_of(exports "${shim_SOURCES}" dropin)
  cudashim_add_shared(${target}_dropin "${shim_SONAME}" ${folder}/dropin ${shim_NAME} "${exports}" ${parts})
  target_compile_definitions(${target}_dropin PRIVATE CUDASHIM_FORM="dropin")

  foreach(suffix IN ITEMS "" _tables _entries _dropin)
    target_include_directories(${target}${suffix} PRIVATE "${shim_SOURCES}")
  endforeach()

  # The newest major is added last, and so keeps the package's name without a number.
  cudashim_link_flags(${shim_NAME} ${shim_SONAME})
  foreach(package cudashim-${shim_NAME} cudashim-${shim_NAME}-${shim_CUDA})
    cudashim_write_pc(${package} ${folder} "${private}")
    cudashim_write_pc(${package}-static ${folder} "${static}")
    cudashim_write_pc(${package}-dropin ${folder}/dropin "${dropin}")
  endforeach()
endfunction()
