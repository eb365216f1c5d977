// What the cases share. Each defines run(), prints all that it sees, and returns 0 unless a
// result is wrong. An error code is no wrong result: without a GPU, all builds must print the same.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>

extern "C" int run();

inline bool show(const char* what, int error) {
  std::printf("%s: %d\n", what, error);
  return error == 0;
}

#define SHOW(call) show(#call, static_cast<int>(call))

inline int expect(int value, int expected) {
  std::printf("result: %d\n", value);
  return value == expected ? 0 : 1;
}

template <typename T, size_t kCount>
T* on_device(const T (&values)[kCount]) {
  T* device = nullptr;
  SHOW(cudaMalloc(&device, sizeof values));
  SHOW(cudaMemcpy(device, values, sizeof values, cudaMemcpyHostToDevice));
  return device;
}

template <typename T>
T from_device(const T* device) {
  T value = {};
  SHOW(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

// Gives `launch` an int on the device, and checks what it leaves there.
template <typename Launch>
int expect_on_device(int expected, Launch launch) {
  int* device = nullptr;
  int value = 0;
  SHOW(cudaMalloc(&device, sizeof value));
  SHOW(cudaMemset(device, 0, sizeof value));
  launch(device);
  const bool launched = SHOW(cudaGetLastError());
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
  SHOW(cudaFree(device));
  return launched ? expect(value, expected) : 0;
}
