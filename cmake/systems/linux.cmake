# How shims are compiled and linked on Linux.
if(CUDASHIM_CPU STREQUAL "x86_64")
  target_compile_options(${cudashim_options} INTERFACE -fcf-protection=full)
else()
  # Outlined atomics would bring a constructor from libgcc.
  target_compile_options(${cudashim_options} INTERFACE -mbranch-protection=standard -mno-outline-atomics)
  target_link_options(${cudashim_options} INTERFACE LINKER:-z,max-page-size=65536,-z,common-page-size=65536)
endif()
target_compile_options(${cudashim_options} INTERFACE -fPIC
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-plt;-fno-omit-frame-pointer;-fvisibility=hidden;-fvisibility-inlines-hidden>"
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-ident>"
  "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:_cudashim_is_always_linked>>>:-ffunction-sections>"
  "-f$<$<BOOL:$<TARGET_PROPERTY:_cudashim_without_unwind_tables>>:no->asynchronous-unwind-tables")
target_link_options(${cudashim_options} INTERFACE
  LINKER:--gc-sections,--as-needed,-z,nodelete,-z,now,-z,relro,-z,noexecstack,-z,noseparate-code)
if(CUDASHIM_SANITIZE)
  target_compile_options(${cudashim_options} INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-g;-fsanitize=${CUDASHIM_SANITIZE};-fno-sanitize-recover=all>")
  target_link_options(${cudashim_options} INTERFACE -fsanitize=${CUDASHIM_SANITIZE})
else()
  target_link_options(${cudashim_options} INTERFACE -nodefaultlibs LINKER:-z,defs)
  include("${CMAKE_CURRENT_LIST_DIR}/old_glibc.cmake")
endif()
target_link_libraries(${cudashim_options} INTERFACE -ldl -lpthread -lc)

set(cudashim_locator_file libshim_locator.so)
set(cudashim_locator_exports "${CUDASHIM_ROOT}/src/locator/exports.map")

function(cudashim_exports_of result sources form)
  set(${result} "${sources}/${form}.map" PARENT_SCOPE)
endfunction()

function(cudashim_name_shared target soname folder link_name exports)
  string(REGEX MATCH "^(.*)\\.so\\.?(.*)$" matched "${soname}")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME "${CMAKE_MATCH_1}" LINK_DEPENDS "${exports}")
  # Two generations of a library may share a folder. The name without a number goes to the first.
  get_property(taken DIRECTORY PROPERTY cudashim_link_names)
  set_property(DIRECTORY APPEND PROPERTY cudashim_link_names "${folder}/${CMAKE_MATCH_1}")
  if("${folder}/${CMAKE_MATCH_1}" IN_LIST taken)
    set_target_properties(${target} PROPERTIES SUFFIX ".so.${CMAKE_MATCH_2}")
  elseif(NOT "${CMAKE_MATCH_2}" STREQUAL "")
    set_target_properties(${target} PROPERTIES SOVERSION "${CMAKE_MATCH_2}")
  endif()
  target_link_options(${target} PRIVATE "-Wl,--version-script=${exports}")
endfunction()

# A wheel has no symbolic links, so there the name without a number would be a second copy. A linker
# script serves in its place.
function(cudashim_install_shared target soname destination)
  get_target_property(has_link_name ${target} SOVERSION)
  if(NOT SKBUILD OR has_link_name MATCHES NOTFOUND)
    cudashim_install(TARGETS ${target} DESTINATION "${destination}")
    return()
  endif()
  cudashim_install(TARGETS ${target} LIBRARY DESTINATION "${destination}" NAMELINK_SKIP)
  set(script "${PROJECT_BINARY_DIR}/link-names/${target}")
  file(WRITE "${script}" "INPUT(${soname})\n")
  string(REGEX REPLACE "\\.so.*" ".so" link_name "${soname}")
  cudashim_install(FILES "${script}" DESTINATION "${destination}" RENAME "${link_name}")
endfunction()

# Makes each form of a shim bring what the real library brings, since binaries import from that
# without linking it. LINKS are the shims that it links itself, and BRINGS also those that they link.
function(cudashim_bring_shims)
  cmake_parse_arguments(PARSE_ARGV 0 shim "" "NAME;CUDA;DROPIN_RUN_PATH" "LINKS;BRINGS")
  set(target ${CUDASHIM_PREFIX}_${shim_NAME}_${shim_CUDA})
  list(TRANSFORM shim_LINKS REPLACE "(.+)" "${CUDASHIM_PREFIX}_\\1_${shim_CUDA}" OUTPUT_VARIABLE links)
  cudashim_link_shared(${target} "$ORIGIN" ${links})
  list(TRANSFORM links APPEND _dropin)
  cudashim_link_shared(${target}_dropin "${shim_DROPIN_RUN_PATH}" ${links})
  foreach(name IN LISTS shim_BRINGS)
    cudashim_add_to_archive(${target}_static ${name} ${shim_CUDA})
  endforeach()
endfunction()

# The shims do not load without their run paths, whatever a packager or a parent project prefers.
set(CMAKE_SKIP_RPATH OFF)
set(CMAKE_SKIP_INSTALL_RPATH OFF)

function(cudashim_link_shared target run_path)
  # It imports nothing from them, so --as-needed would drop them.
  target_link_libraries(${target} PRIVATE -Wl,--no-as-needed ${ARGN} -Wl,--as-needed)
  # An RPATH, as a RUNPATH would shut out the RPATH of the binary that loads the shim.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "${run_path}" BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH OFF)
endfunction()

# Every archive holds the core. As one object it names each of its symbols once, and is smaller.
function(cudashim_add_core_to_archive archive)
  set(member "${PROJECT_BINARY_DIR}/members/core.o")
  if(NOT TARGET ${CUDASHIM_PREFIX}_core_member)
    file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/members")
    add_custom_command(OUTPUT "${member}" DEPENDS ${ARGN} VERBATIM COMMAND_EXPAND_LISTS
      COMMAND "${CMAKE_LINKER}" -r ${ARGN} -o "${member}")
    add_custom_target(${CUDASHIM_PREFIX}_core_member DEPENDS "${member}")
    add_dependencies(${CUDASHIM_PREFIX}_core_member ${CUDASHIM_PREFIX}_core ${CUDASHIM_PREFIX}_helpers)
  endif()
  add_dependencies(${archive} ${CUDASHIM_PREFIX}_core_member)
  target_sources(${archive} PRIVATE "${member}")
endfunction()

# Adds the member <name>.o, which is that shim without the core. A link may also take that shim from
# an archive of another release. So the member is one object, and defines only weak names.
function(cudashim_add_to_archive archive name cuda)
  set(shim ${CUDASHIM_PREFIX}_${name}_${cuda})
  set(folder "${PROJECT_BINARY_DIR}/members/cuda${cuda}")
  set(member "${folder}/${name}.o")
  if(NOT TARGET ${shim}_member)
    set(objects $<TARGET_OBJECTS:${shim}_tables> $<TARGET_OBJECTS:${shim}_entries>)
    file(MAKE_DIRECTORY "${folder}")
    add_custom_command(OUTPUT "${member}" DEPENDS ${objects} VERBATIM
      COMMAND "${CMAKE_LINKER}" -r ${objects} -o "${member}"
      COMMAND "${CMAKE_OBJCOPY}" --wildcard "--localize-symbol=!cudashim_${name}_api"
        "--localize-symbol=cudashim_${name}_*" "${member}")
    add_custom_target(${shim}_member DEPENDS "${member}")
    add_dependencies(${shim}_member ${shim}_tables ${shim}_entries)
  endif()
  add_dependencies(${archive} ${shim}_member)
  target_sources(${archive} PRIVATE "${member}")
  get_target_property(hooks ${shim}_static _cudashim_hooks)
  foreach(part IN LISTS hooks)
    target_sources(${archive} PRIVATE $<TARGET_OBJECTS:${CUDASHIM_PREFIX}_${part}>)
  endforeach()
endfunction()

# For pkg-config.
function(cudashim_link_flags name soname)
  set(private "-lshim_${name} -Wl,-rpath,\${libdir}" PARENT_SCOPE)
  set(static "-l:libshim_${name}.a -ldl -lpthread" PARENT_SCOPE)
  set(dropin "-l:${soname}" PARENT_SCOPE)
endfunction()

# Unlike the other helpers, it has functions that only the shims with exported variables use.
set_source_files_properties("${CUDASHIM_ROOT}/src/os/linux/parse/elf.cpp" PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -ffunction-sections)
