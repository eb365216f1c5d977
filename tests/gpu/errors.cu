// The runtime's own errors pass through: one that is cleared by reading, and one that sticks.
#include "cases.hpp"

__global__ void give_up() { __trap(); }

int run() {
  give_up<<<1, 4096>>>();
  SHOW(cudaPeekAtLastError());
  std::puts(cudaGetErrorString(cudaGetLastError()));
  SHOW(cudaGetLastError());
  give_up<<<1, 1>>>();
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
  return expect(cudaFree(nullptr), cudaErrorLaunchFailure);
}
