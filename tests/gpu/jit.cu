// Compiled by NVRTC, linked by nvJitLink, and launched.
#include <nvJitLink.h>
#include <nvrtc.h>

#include <string>

#include "cases.hpp"

constexpr char kSource[] = R"(extern "C" __global__ void store_eight(int* r) { *r = 8; })";

int run() {
  cudaDeviceProp device = {};
  SHOW(cudaGetDeviceProperties(&device, 0));
  const std::string target = "-arch=sm_" + std::to_string(device.major * 10 + device.minor);
  const char* options[] = {target.c_str()};
  nvrtcProgram program = nullptr;
  size_t size = 0;
  SHOW(nvrtcCreateProgram(&program, kSource, "eight.cu", 0, nullptr, nullptr));
  SHOW(nvrtcCompileProgram(program, 1, options));
  SHOW(nvrtcGetPTXSize(program, &size));
  std::string code(size, 0);
  SHOW(nvrtcGetPTX(program, code.data()));

  nvJitLinkHandle linker = nullptr;
  SHOW(nvJitLinkCreate(&linker, 1, options));
  SHOW(nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, code.data(), size, "eight"));
  SHOW(nvJitLinkComplete(linker));
  SHOW(nvJitLinkGetLinkedCubinSize(linker, &size));
  code.resize(size);
  SHOW(nvJitLinkGetLinkedCubin(linker, code.data()));

  return expect_on_device(8, [&code](int* result) {
    cudaLibrary_t library = nullptr;
    cudaKernel_t kernel = nullptr;
    void* arguments[] = {&result};
    SHOW(cudaLibraryLoadData(&library, code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    SHOW(cudaLibraryGetKernel(&kernel, library, "store_eight"));
    SHOW(cudaLaunchKernel(kernel, 1, 1, arguments));
  });
}
