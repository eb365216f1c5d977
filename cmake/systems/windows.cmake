# How shims are compiled and linked for Windows.
if(NOT MINGW OR NOT CUDASHIM_CPU STREQUAL "x86_64")
  message(FATAL_ERROR "For Windows, cudashim is built for x86-64 with mingw-w64: see "
    "cmake/toolchains/x86_64-w64-mingw32.cmake. Other compilers can link its DLLs.")
endif()
# In the small model, the shim's own data is reached directly and not through a pointer.
target_compile_options(${cudashim_options} INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-mcmodel=small>")
target_compile_definitions(${cudashim_options} INTERFACE NOMINMAX WIN32_LEAN_AND_MEAN _WIN32_WINNT=0x0602)
# No entry point, so nothing of ours runs under the loader's lock; and the same bytes each time.
target_link_options(${cudashim_options} INTERFACE -nodefaultlibs
  LINKER:--entry=,--disable-auto-import,--no-insert-timestamp,--dynamicbase,--nxcompat,--high-entropy-va)
# libgcc has the stack probe, and mingw's name for the C library is msvcrt, be it that or the UCRT.
target_link_libraries(${cudashim_options} INTERFACE -lgcc -lmsvcrt -lkernel32)

set(cudashim_locator_file shim_locator.dll)
set(cudashim_locator_exports "")  # Its source marks them.

function(cudashim_add_core_to_archive archive)
  target_sources(${archive} PRIVATE ${ARGN})
endfunction()

function(cudashim_exports_of result sources form)
  set(${result} "${sources}/exports.def" PARENT_SCOPE)
endfunction()

function(cudashim_name_shared target soname folder link_name exports)
  string(REGEX REPLACE "\\.dll$" "" stem "${soname}")
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME "${stem}" IMPORT_PREFIX "" ARCHIVE_OUTPUT_NAME "${link_name}" IMPORT_SUFFIX .lib)
  target_sources(${target} PRIVATE ${exports})
endfunction()

# For pkg-config. A DLL that marks no export would export the static form too.
function(cudashim_link_flags name soname)
  set(private "-l:shim_${name}.lib" PARENT_SCOPE)
  set(static "-l:libshim_${name}.a -Wl,--exclude-libs,libshim_${name}.a" PARENT_SCOPE)
  set(dropin "-l:${name}.lib" PARENT_SCOPE)
endfunction()

function(cudashim_install_shared target soname destination)
  cudashim_install(TARGETS ${target} DESTINATION "${destination}")
endfunction()
