// Host code that is hard to test on a real card: it has to clean up when memory runs out.
#pragma once

#include <cuda_runtime_api.h>

struct Buffers {
  void* input = nullptr;
  void* output = nullptr;
};

inline cudaError_t allocate(Buffers& buffers, size_t size) {
  cudaError_t error = cudaMalloc(&buffers.input, size);
  if (error != cudaSuccess) return error;
  error = cudaMalloc(&buffers.output, size);
  if (error != cudaSuccess) cudaFree(buffers.input);  // The bug was that this line was missing.
  return error;
}
