// A child can use the GPU only if nothing has initialised the driver in its parent.
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.hpp"

__global__ void store_four(int* result) { *result = 4; }

int run() {
  int version = 0;
  SHOW(cuDriverGetVersion(&version));
  std::fflush(stdout);
  if (fork() == 0) return expect_on_device(4, [](int* result) { store_four<<<1, 1>>>(result); });
  int status = 1;
  wait(&status);
  return status != 0;
}
