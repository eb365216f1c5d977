// The unique id is 128 bytes, passed by value on the stack.
#include <nccl.h>

#include "cases.hpp"

int run() {
  return expect_on_device(12, [](int* sum) {
    ncclUniqueId id;
    ncclComm_t group = nullptr;
    SHOW(ncclGetUniqueId(&id));
    SHOW(ncclCommInitRank(&group, 1, id, 0));
    SHOW(ncclAllReduce(on_device<int>({12}), sum, 1, ncclInt, ncclSum, group, nullptr));
    SHOW(cudaDeviceSynchronize());
    SHOW(ncclCommDestroy(group));
  });
}
