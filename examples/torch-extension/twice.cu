// A PyTorch operator with a kernel, and a fall back to the CPU.
#include <ATen/core/Tensor.h>
#include <Python.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

__global__ void double_each(float* values, int64_t count) {
  const int64_t index = blockIdx.x * int64_t{blockDim.x} + threadIdx.x;
  if (index < count) values[index] *= 2;
}

at::Tensor twice(const at::Tensor& input) {
  if (!input.is_cuda() || input.numel() == 0) return input.add(input);
  at::Tensor result = input.clone(at::MemoryFormat::Contiguous);
  const unsigned blocks = (result.numel() + 255) / 256;
  double_each<<<blocks, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(result.data_ptr<float>(),
                                                                     result.numel());
  return result;
}

TORCH_LIBRARY(example, library) { library.def("twice", twice); }

// Importing the module is what registers the operator.
PyMODINIT_FUNC PyInit_twice() {
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "twice"};
  return PyModule_Create(&module);
}
