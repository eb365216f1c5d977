# Writes the CMake package and the pkg-config files of the shims that have been added.
include(CMakePackageConfigHelpers)

get_property(cudashim_shims GLOBAL PROPERTY cudashim_shims)
set(cudashim_package_dir "${PROJECT_BINARY_DIR}/lib/cmake/cudashim")
file(COPY "${CUDASHIM_ROOT}/include" DESTINATION "${PROJECT_BINARY_DIR}" NO_SOURCE_PERMISSIONS)
configure_file("${CUDASHIM_ROOT}/cmake/Config.cmake" "${cudashim_package_dir}/cudashimConfig.cmake" COPYONLY)
foreach(name Package Bundle)
  configure_file("${CUDASHIM_ROOT}/cmake/${name}.cmake" "${cudashim_package_dir}/${name}.cmake" COPYONLY)
endforeach()
file(CONFIGURE OUTPUT "${cudashim_package_dir}/cudashimShims.cmake" CONTENT "set(_cudashim_shims \"${cudashim_shims}\")\n")
write_basic_package_version_file("${cudashim_package_dir}/cudashimConfigVersion.cmake"
  VERSION ${PROJECT_VERSION} COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)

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
foreach(shim IN LISTS cudashim_shims)
  string(REPLACE "/" ";" shim "${shim}")
  list(POP_FRONT shim cuda name soname)
  cudashim_link_flags(${name} ${soname})
  # The newest major comes last, and so keeps the name without a number.
  foreach(package cudashim-${name} cudashim-${name}-${cuda})
    cudashim_write_pc(${package} cuda${cuda} "${private}")
    cudashim_write_pc(${package}-static cuda${cuda} "${static}")
    cudashim_write_pc(${package}-dropin cuda${cuda}/dropin "${dropin}")
  endforeach()
endforeach()

cudashim_install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/cmake" "${PROJECT_BINARY_DIR}/lib/pkgconfig" DESTINATION lib)
cudashim_install(FILES "${CUDASHIM_ROOT}/include/cudashim.h" DESTINATION include)

if(NOT PROJECT_IS_TOP_LEVEL)
  include("${CUDASHIM_ROOT}/cmake/Package.cmake")
  _cudashim_define_targets("${CUDASHIM_LIB_DIR}" "${CUDASHIM_ROOT}/include" "${cudashim_shims}")
endif()
