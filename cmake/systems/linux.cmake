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
  "$<$<COMPILE_LANGUAGE:CXX>:-ffunction-sections;-fdata-sections>"
  "-f$<$<BOOL:$<TARGET_PROPERTY:_cudashim_without_unwind_tables>>:no->asynchronous-unwind-tables")
target_link_options(${cudashim_options} INTERFACE
  LINKER:--gc-sections,--as-needed,-z,nodelete,-z,now,-z,relro,-z,noexecstack,-z,noseparate-code)
if(CUDASHIM_SANITIZE)
  target_compile_options(${cudashim_options} INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-g;-fsanitize=${CUDASHIM_SANITIZE};-fno-sanitize-recover=all>")
  target_link_options(${cudashim_options} INTERFACE -fsanitize=${CUDASHIM_SANITIZE})
else()
  target_link_options(${cudashim_options} INTERFACE -nodefaultlibs LINKER:-z,defs)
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
# script serves in its place, except where cudashim 0.1 shipped the copy: programs may open those.
set(cudashim_copied_link_names "cublas|cublasLt|cuda|cudart|cudnn|cudss1?|cufft|cufile|cupti|curand|cusolver")
string(APPEND cudashim_copied_link_names "|cusparse|cusparseLt|nccl|nvJitLink|nvidia-ml|nvml|nvrtc|nvshmem(_host)?")

function(cudashim_install_shared target soname destination)
  get_target_property(has_link_name ${target} SOVERSION)
  if(NOT SKBUILD OR has_link_name MATCHES NOTFOUND OR soname MATCHES "^lib(shim_)?(${cudashim_copied_link_names})\\.")
    cudashim_install(TARGETS ${target} DESTINATION "${destination}")
    return()
  endif()
  cudashim_install(TARGETS ${target} LIBRARY DESTINATION "${destination}" NAMELINK_SKIP)
  set(script "${PROJECT_BINARY_DIR}/link-names/${target}")
  file(WRITE "${script}" "INPUT(${soname})\n")
  string(REGEX REPLACE "\\.so.*" ".so" link_name "${soname}")
  cudashim_install(FILES "${script}" DESTINATION "${destination}" RENAME "${link_name}")
endfunction()

# For pkg-config.
function(cudashim_link_flags name soname)
  set(private "-lshim_${name} -Wl,-rpath,\${libdir}" PARENT_SCOPE)
  set(static "-l:libshim_${name}.a -ldl -lpthread" PARENT_SCOPE)
  set(dropin "-l:${soname}" PARENT_SCOPE)
endfunction()
