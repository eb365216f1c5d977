// What nvcc's code registers, and launches.
#include "fronts/runtime/runtime.hpp"

namespace cudashim::simulator::CUDART {

namespace {

struct Configuration {
  Shape shape;
  Handle stream;
};

// Of <<<>>>, which can nest in a kernel's arguments.
thread_local std::array<Configuration, 16> configurations;
thread_local std::size_t configuration_count;

Kernel& kernel(Handle function) {
  return the<Kernels>().kernel(function, cudaErrorInvalidDeviceFunction);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
// The handle is that of the module. nvcc's code only passes it on.
SIMULATED_DIRECTLY(Handle, __cudaRegisterFatBinary, const void* wrapper) {
  const std::lock_guard lock(model_lock());
  return the<Kernels>().modules().add(std::make_shared<LazyModule>(wrapper));
}
SIMULATED_DIRECTLY(void, __cudaRegisterFatBinaryEnd) {}
SIMULATED_DIRECTLY(char, __cudaInitModule) { return 1; }
SIMULATED_DIRECTLY(void, __cudaUnregisterFatBinary, Handle module) {
  const std::lock_guard lock(model_lock());
  the<Kernels>().unload(module);
}
SIMULATED_DIRECTLY(void, __cudaRegisterFunction, Handle module, Handle function, const char*,
                   const char* name) {
  const std::lock_guard lock(model_lock());
  the<Kernels>().add_kernel(function, module, name);
}
SIMULATED_DIRECTLY(void, __cudaRegisterVar, Handle module, Word address, const char*,
                   const char* name, int, std::size_t size, int is_constant) {
  const std::lock_guard lock(model_lock());
  the<Kernels>().add_variable(address, module, name, size, is_constant != 0);
}
SIMULATED_DIRECTLY(void, __cudaRegisterManagedVar, Handle, void** pointer, const char*,
                   const char* name, int, std::size_t size) {
  const std::lock_guard lock(model_lock());
  *pointer = the<Kernels>().add_managed_variable(name, size);
}

SIMULATED_DIRECTLY(unsigned, __cudaPushCallConfiguration, Dimensions grid, Dimensions block,
                   std::size_t shared_memory, Handle stream) {
  if (configuration_count == configurations.size()) return cudaErrorMemoryAllocation;
  configurations[configuration_count++] = {{grid, block, shared_memory}, stream};
  return 0;
}
SIMULATED_DIRECTLY(int, __cudaPopCallConfiguration, Dimensions* grid, Dimensions* block,
                   std::size_t* shared_memory, Handle* stream) {
  if (configuration_count == 0) return cudaErrorMissingConfiguration;
  const Configuration& top = configurations[--configuration_count];
  std::tie(*grid, *block, *shared_memory, *stream) =
      std::tie(top.shape.grid, top.shape.block, top.shape.shared_memory, top.stream);
  return 0;
}

SIMULATED(cudaLaunchKernel, Handle function, Dimensions grid, Dimensions block, void**,
          std::size_t shared_memory, Handle stream) {
  Context& current = context();
  launch(current, kernel(function), {grid, block, shared_memory}, stream,
         cudaErrorInvalidConfiguration);
}
SIMULATED_BY(cudaLaunchCooperativeKernel, cudaLaunchKernel);
SIMULATED_BY(__cudaLaunchKernel, cudaLaunchKernel);
SIMULATED_DIRECTLY(int, __cudaGetKernel, Handle* result, Handle function) {
  *result = function;
  return 0;
}
// NOLINTEND(bugprone-reserved-identifier)

SIMULATED(cudaLaunchKernelExC, const cudaLaunchConfig_t* how, Handle function) {
  require(how != nullptr);
  cudaLaunchKernel(function, {how->gridDim_x, how->gridDim_y, how->gridDim_z},
                   {how->blockDim_x, how->blockDim_y, how->blockDim_z}, nullptr,
                   how->dynamicSmemBytes, how->stream);
}
SIMULATED(cudaGetKernel, Handle* result, Handle function) {
  kernel(function);
  give(result, function);
}
SIMULATED_BY(cudaGetFuncBySymbol, cudaGetKernel);

SIMULATED(cudaFuncGetAttributes, cudaFuncAttributes* attributes, Handle function) {
  const auto value = [&](int which) { return kernel(function).attribute(*context().card, which); };
  give(attributes, cudaFuncAttributes{});
  attributes->maxThreadsPerBlock = value(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  attributes->numRegs = value(CU_FUNC_ATTRIBUTE_NUM_REGS);
  attributes->ptxVersion = value(CU_FUNC_ATTRIBUTE_PTX_VERSION);
  attributes->binaryVersion = value(CU_FUNC_ATTRIBUTE_BINARY_VERSION);
  attributes->maxDynamicSharedSizeBytes = value(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  attributes->preferredShmemCarveout = value(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
}
SIMULATED(cudaFuncSetAttribute, Handle function, int attribute, int value) {
  kernel(function).set_attribute(*context().card, attribute, value);
}
SIMULATED(cudaFuncSetCacheConfig, Handle function) { kernel(function).image_for(*context().card); }
SIMULATED(cudaOccupancyMaxActiveBlocksPerMultiprocessor, int* count, Handle function,
          int block_size, std::size_t shared_memory) {
  kernel(function).image_for(*context().card);
  give(count, blocks_per_multiprocessor(*context().card, block_size, shared_memory));
}
SIMULATED_BY(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
             cudaOccupancyMaxActiveBlocksPerMultiprocessor);

}  // namespace cudashim::simulator::CUDART
