// Live objects of the libraries are destroyed from a global's destructor and from atexit. The
// globals are made before any library is loaded, so with shims the libraries are destroyed first.
#include <cublas_v2.h>
#include <cudnn.h>

#include <cstdlib>

#include "cases.hpp"

namespace {

struct Objects {
  bool create() {
    return SHOW(cudaMalloc(&memory, 16)) && SHOW(cublasCreate(&blas)) && SHOW(cudnnCreate(&dnn));
  }
  void destroy() const {
    SHOW(cudnnDestroy(dnn));
    SHOW(cublasDestroy(blas));
    // The runtime may have begun to unload by itself, however it is linked.
    const cudaError_t freed = cudaFree(memory);
    show("cudaFree", freed == cudaErrorCudartUnloading ? cudaSuccess : freed);
  }

  void* memory = nullptr;
  cublasHandle_t blas = nullptr;
  cudnnHandle_t dnn = nullptr;
};

struct Global : Objects {
  ~Global() { destroy(); }
} global;

Objects for_earlier_handler, for_later_handler;

}  // namespace

int run() {
  std::atexit([] { for_earlier_handler.destroy(); });
  const bool created =
      global.create() && for_earlier_handler.create() && for_later_handler.create();
  std::atexit([] { for_later_handler.destroy(); });
  return expect(created ? 1 : 0, 1);
}
