#include <cublas_v2.h>

#include "cases.hpp"

int run() {
  const float one = 1, zero = 0;
  float* matrix = on_device<float>({1, 2, 3, 4});
  float* square = on_device<float>({0, 0, 0, 0});
  cublasHandle_t handle = nullptr;
  const bool started = SHOW(cublasCreate(&handle));
  SHOW(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, matrix, 2, matrix, 2, &zero,
                   square, 2));
  SHOW(cublasDestroy(handle));
  return started ? expect(static_cast<int>(from_device(square + 3)), 22) : 0;
}
