# Builds shims from rendered sources. Used by this project and by those that `generate` writes.
include_guard(GLOBAL)

get_filename_component(CUDASHIM_ROOT "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
set(CUDASHIM_VERSION 0.1.0)
set(CUDASHIM_SANITIZE "" CACHE STRING "Sanitizers for the shims, as for -fsanitize=")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "cudashim does not support ${CMAKE_SYSTEM_NAME}")
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(CUDASHIM_CPU x86_64)
  set(cudashim_cpu_flags -fcf-protection=full)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(CUDASHIM_CPU aarch64)
  # Outlined atomics would bring a constructor from libgcc.
  set(cudashim_cpu_flags -mbranch-protection=standard -mno-outline-atomics)
  set(cudashim_cpu_link_flags LINKER:-z,max-page-size=65536,-z,common-page-size=65536)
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
target_include_directories(cudashim_options INTERFACE
  "${CUDASHIM_ROOT}/src" "${CUDASHIM_ROOT}/src/arch/${CUDASHIM_CPU}" "${CUDASHIM_ROOT}/src/os/linux" "${CUDASHIM_ROOT}/include")
# Nothing here may call libstdc++, and the static form must link whatever the user's compiler.
set(cudashim_cxx_flags
  -Os -fno-plt -fno-omit-frame-pointer -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-lto -fasynchronous-unwind-tables
  -fvisibility=hidden -fvisibility-inlines-hidden -ffunction-sections -fdata-sections
  -U_GLIBCXX_ASSERTIONS -U_GLIBCXX_DEBUG -D_GLIBCXX_NO_ASSERTIONS -Wall -Wextra)
target_compile_options(cudashim_options INTERFACE
  -fPIC ${cudashim_cpu_flags} "-ffile-prefix-map=${CUDASHIM_ROOT}=."
  "$<$<COMPILE_LANGUAGE:CXX>:${cudashim_cxx_flags}>")
# The start files would add a constructor.
target_link_options(cudashim_options INTERFACE -nostartfiles
  LINKER:--gc-sections,--as-needed,-z,nodelete,-z,now,-z,relro,-z,noexecstack,-z,noseparate-code
  ${cudashim_cpu_link_flags})
if(CUDASHIM_SANITIZE)
  target_compile_options(cudashim_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-g;-fsanitize=${CUDASHIM_SANITIZE};-fno-sanitize-recover=all>")
  target_link_options(cudashim_options INTERFACE -fsanitize=${CUDASHIM_SANITIZE})
else()
  target_link_options(cudashim_options INTERFACE -nodefaultlibs LINKER:-z,defs)
endif()
target_link_libraries(cudashim_options INTERFACE -ldl -lpthread -lc)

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

cudashim_add_objects(cudashim_core support parse os/linux/parse os/linux locate bind)
cudashim_add_objects(cudashim_runtime runtime)

function(cudashim_add_shared target soname folder version_script)
  string(REGEX MATCH "^(.*)\\.so\\.?(.*)$" matched "${soname}")
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME "${CMAKE_MATCH_1}" LINKER_LANGUAGE C SKIP_BUILD_RPATH ON INSTALL_RPATH ""
    LIBRARY_OUTPUT_DIRECTORY "$<1:${CUDASHIM_LIB_DIR}/${folder}>" LINK_DEPENDS "${version_script}")
  # Two generations of a library may share a folder. The name without a number goes to the first.
  get_property(taken GLOBAL PROPERTY cudashim_link_names)
  set_property(GLOBAL APPEND PROPERTY cudashim_link_names "${folder}/${CMAKE_MATCH_1}")
  if("${folder}/${CMAKE_MATCH_1}" IN_LIST taken)
    set_target_properties(${target} PROPERTIES SUFFIX ".so.${CMAKE_MATCH_2}")
  elseif(NOT CMAKE_MATCH_2 STREQUAL "")
    set_target_properties(${target} PROPERTIES SOVERSION "${CMAKE_MATCH_2}")
  endif()
  target_link_libraries(${target} PRIVATE cudashim_options)
  target_link_options(${target} PRIVATE "-Wl,--version-script=${version_script}")
  cudashim_install(TARGETS ${target} LIBRARY DESTINATION "lib/cudashim/${folder}")
endfunction()

# Adds the targets cudashim_<name>_<cuda>, with _static and _dropin.
function(cudashim_add_shim name cuda soname private_soname sources)
  set(target cudashim_${name}_${cuda})
  set_property(GLOBAL APPEND PROPERTY cudashim_shims "${cuda}/${name}/${soname}/${private_soname}")
  set(trampolines "${CUDASHIM_ROOT}/src/arch/${CUDASHIM_CPU}/trampolines.S")

  add_library(${target}_tables OBJECT "${sources}/shim.cpp")
  add_library(${target}_trampolines OBJECT "${trampolines}")
  set(objects $<TARGET_OBJECTS:${target}_tables> $<TARGET_OBJECTS:cudashim_core>)
  file(STRINGS "${sources}/shim.cpp" has_hooks REGEX "runtime::kHooks")
  if(has_hooks)
    list(APPEND objects $<TARGET_OBJECTS:cudashim_runtime>)
  endif()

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
  cudashim_add_shared(${target} "${private_soname}" cuda${cuda} "${sources}/private.map" ${objects})
  cudashim_add_shared(${target}_dropin "${soname}" cuda${cuda}/dropin "${sources}/dropin.map" ${objects})
endfunction()
