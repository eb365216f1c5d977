#include <cusparse.h>

#include "cases.hpp"

int run() {
  int* rows = on_device<int>({0, 0, 0, 1});
  int* starts = on_device<int>({0, 0, 0});
  cusparseHandle_t handle = nullptr;
  SHOW(cusparseCreate(&handle));
  SHOW(cusparseXcoo2csr(handle, rows, 4, 2, starts, CUSPARSE_INDEX_BASE_ZERO));
  const int second = from_device(starts + 1);
  SHOW(cusparseDestroy(handle));
  return expect(second, 3);
}
