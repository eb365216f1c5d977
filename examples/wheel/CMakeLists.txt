cmake_minimum_required(VERSION 3.21)
project(saxpy LANGUAGES CXX)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

# Downloads the compiler and cuBLAS's headers, once. None of this goes into the wheel.
set(toolkit "${CMAKE_BINARY_DIR}/toolkit")
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m cudashim toolkit "${toolkit}" --fetch 13.0 --headers cublas
  COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_CUDA_COMPILER "${toolkit}/bin/nvcc")
set(CMAKE_CUDA_ARCHITECTURES 75)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
enable_language(CUDA)

find_package(cudashim REQUIRED)
Python_add_library(_saxpy MODULE WITH_SOABI saxpy.cu)
target_link_libraries(_saxpy PRIVATE cudashim::cudart cudashim::cublas)
cudashim_bundle(_saxpy)
install(TARGETS _saxpy DESTINATION saxpy)
