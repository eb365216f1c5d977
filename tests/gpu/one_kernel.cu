// Prints the error of one launch. architectures.py builds it for many targets.
#include <cstdio>

__global__ void set(int* value) { *value = 1; }

int main() {
  int* value = nullptr;
  cudaMalloc(&value, sizeof *value);
  set<<<1, 1>>>(value);
  std::printf("%d\n", cudaGetLastError());
}
