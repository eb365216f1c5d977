# Renders the checked-in manifests into the build tree, setting up Jinja2 there if it is missing.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

set(cudashim_packages "${PROJECT_BINARY_DIR}/python-packages")
set(cudashim_import_path "${PROJECT_SOURCE_DIR}/python" "${PROJECT_SOURCE_DIR}/codegen" "${cudashim_packages}" $ENV{PYTHONPATH})
list(JOIN cudashim_import_path ":" cudashim_import_path)
set(cudashim_python "${CMAKE_COMMAND}" -E env PYTHONDONTWRITEBYTECODE=1
  "PYTHONPATH=${cudashim_import_path}" "${Python_EXECUTABLE}")

function(cudashim_need_python_package module package)
  execute_process(COMMAND ${cudashim_python} -c "import ${module}" RESULT_VARIABLE failed ERROR_QUIET)
  if(NOT failed)
    return()
  endif()
  message(STATUS "Installing ${package} into ${cudashim_packages}")
  set(pip "${Python_EXECUTABLE}" -m pip)
  execute_process(COMMAND ${pip} --version RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    execute_process(COMMAND "${Python_EXECUTABLE}" -m venv "${PROJECT_BINARY_DIR}/pip")
    set(pip "${PROJECT_BINARY_DIR}/pip/bin/python" -m pip)
  endif()
  execute_process(COMMAND ${pip} install --quiet --target "${cudashim_packages}" "${package}"
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "cudashim needs the Python package ${package} and could not install it. "
      "Install it for ${Python_EXECUTABLE}, with pip or the system's package manager.")
  endif()
endfunction()

cudashim_need_python_package(jinja2 Jinja2)
if(Python_VERSION VERSION_LESS 3.11)
  cudashim_need_python_package(tomli tomli)
endif()

set(CUDASHIM_GENERATED "${PROJECT_BINARY_DIR}/generated")
string(REGEX REPLACE "[, ]+" ";" cudashim_libraries "${CUDASHIM_LIBRARIES}")
string(REGEX REPLACE "[, ]+" ";" cudashim_majors "${CUDASHIM_CUDA_MAJORS}")
execute_process(
  COMMAND ${cudashim_python} -m cudashim_codegen.build "${CUDASHIM_GENERATED}"
    --system ${CUDASHIM_SYSTEM} --libraries ${cudashim_libraries} --majors ${cudashim_majors}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" RESULT_VARIABLE cudashim_failed ERROR_VARIABLE cudashim_error)
if(cudashim_failed)
  message(FATAL_ERROR "${cudashim_error}")
endif()

file(GLOB cudashim_inputs CONFIGURE_DEPENDS codegen/*/*.py python/cudashim/__init__.py
  python/cudashim/catalogue/*.py templates/* stubs/*/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${cudashim_inputs})
