// A global that loads cuBLAS in its constructor can still use it in its destructor.
#include <cublas_v2.h>

#include "../../include/cudashim.h"
#include "cases.hpp"

#pragma weak cudashim_cublas_api  // A direct link has none.

namespace {

struct Global {
  Global() {
    if (cudashim_cublas_api != nullptr) cudashim_cublas_load();
  }
  ~Global() {
    cublasPointerMode_t mode = CUBLAS_POINTER_MODE_HOST;
    SHOW(cublasGetPointerMode(handle, &mode));
    show("mode", mode);
    SHOW(cublasDestroy(handle));
  }
  cublasHandle_t handle = nullptr;
} global;

}  // namespace

int run() {
  const bool is_ready = SHOW(cublasCreate(&global.handle)) &&
                        SHOW(cublasSetPointerMode(global.handle, CUBLAS_POINTER_MODE_DEVICE));
  return expect(is_ready ? 1 : 0, 1);
}
