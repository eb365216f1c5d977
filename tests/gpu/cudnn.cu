#include <cudnn.h>

#include "cases.hpp"

int run() {
  const float three = 3;
  float* values = on_device<float>({5});
  cudnnHandle_t handle = nullptr;
  cudnnTensorDescriptor_t tensor = nullptr;
  SHOW(cudnnCreate(&handle));
  SHOW(cudnnCreateTensorDescriptor(&tensor));
  SHOW(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 1));
  SHOW(cudnnScaleTensor(handle, tensor, values, &three));
  const float scaled = from_device(values);
  SHOW(cudnnDestroy(handle));
  return expect(static_cast<int>(scaled), 15);
}
