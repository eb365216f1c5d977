#include <cusolverDn.h>

#include "cases.hpp"

int run() {
  float* matrix = on_device<float>({4, 2, 2, 10});
  float* work = nullptr;
  int size = 0;
  cusolverDnHandle_t handle = nullptr;
  SHOW(cusolverDnCreate(&handle));
  SHOW(cusolverDnSpotrf_bufferSize(handle, CUBLAS_FILL_MODE_LOWER, 2, matrix, 2, &size));
  SHOW(cudaMalloc(&work, size * sizeof(float)));
  SHOW(cusolverDnSpotrf(handle, CUBLAS_FILL_MODE_LOWER, 2, matrix, 2, work, size,
                        on_device<int>({0})));
  const float corner = from_device(matrix + 3);
  SHOW(cusolverDnDestroy(handle));
  return expect(static_cast<int>(corner + 0.5F), 3);
}
