// The driver's modules and launches.
#include <cstdio>

#include "fronts/driver/driver.hpp"

namespace cudashim::simulator::cuda {

namespace {

Kernel& kernel(Handle function) { return started<Kernels>().kernel(function); }

// At once, since the caller may free its data.
Handle load(const void* data) {
  const auto module = std::make_shared<LazyModule>(data);
  module->get();
  return started<Kernels>().modules().add(module);
}

std::string contents_of(const char* path) {
  require(path != nullptr);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path, "rbe"), std::fclose);
  require(file != nullptr, CUDA_ERROR_FILE_NOT_FOUND);
  std::string contents;
  for (int c = 0; (c = std::getc(file.get())) != EOF;) contents += static_cast<char>(c);
  return contents;
}

}  // namespace

SIMULATED(cuModuleLoadData, Handle* result, const void* data) {
  Module(data).image_for(*context().card, "a module");
  give(result, load(data));
}
SIMULATED_BY(cuModuleLoadDataEx, cuModuleLoadData);
SIMULATED_BY(cuModuleLoadFatBinary, cuModuleLoadData);
SIMULATED(cuModuleLoad, Handle* result, const char* path) {
  const std::string contents = contents_of(path);
  require(Module::is_whole(contents), CUDA_ERROR_INVALID_IMAGE);
  cuModuleLoadData(result, contents.c_str());
}
SIMULATED(cuModuleUnload, Handle module) { started<Kernels>().unload(module); }
SIMULATED(cuModuleGetFunction, Handle* result, Handle module, const char* name) {
  give(result, started<Kernels>().kernel_named(module, name));
}

SIMULATED(cuLibraryLoadData, Handle* result, const void* data) { give(result, load(data)); }
SIMULATED_BY(cuLibraryUnload, cuModuleUnload);
SIMULATED_BY(cuLibraryGetKernel, cuModuleGetFunction);
SIMULATED(cuKernelGetFunction, Handle* result, Handle function) {
  kernel(function).image_for(*context().card);
  give(result, function);
}

SIMULATED(cuFuncGetAttribute, int* value, int attribute, Handle function) {
  give(value, kernel(function).attribute(*context().card, attribute));
}
SIMULATED(cuFuncSetAttribute, Handle function, int attribute, int value) {
  kernel(function).set_attribute(*context().card, attribute, value);
}
SIMULATED(cuFuncSetCacheConfig, Handle function) { kernel(function); }
SIMULATED(cuOccupancyMaxActiveBlocksPerMultiprocessor, int* count, Handle function, int block_size,
          std::size_t shared_memory) {
  kernel(function);
  give(count, blocks_per_multiprocessor(*context().card, block_size, shared_memory));
}
SIMULATED_BY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
             cuOccupancyMaxActiveBlocksPerMultiprocessor);

SIMULATED(cuLaunchKernel, Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_memory,
          Handle stream) {
  const Shape shape = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_memory};
  launch(context(), kernel(function), shape, stream, CUDA_ERROR_INVALID_VALUE);
}
SIMULATED_BY(cuLaunchCooperativeKernel, cuLaunchKernel);
SIMULATED(cuLaunchKernelEx, const CUlaunchConfig* how, Handle function) {
  require(how != nullptr);
  cuLaunchKernel(function, how->gridDimX, how->gridDimY, how->gridDimZ, how->blockDimX,
                 how->blockDimY, how->blockDimZ, how->sharedMemBytes, how->hStream);
}
// Only kernels read a tensor map.
SIMULATED(cuTensorMapEncodeTiled, void* map) { require(map != nullptr); }

}  // namespace cudashim::simulator::cuda
