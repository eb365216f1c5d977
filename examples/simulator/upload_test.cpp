// cudashim run --simulate t4 -- ./upload_test
#include "upload.hpp"

#include <cudashim_simulator.h>
#include <gtest/gtest.h>

class Allocate : public testing::Test {
 protected:
  void SetUp() override {
    if (gpu == nullptr) GTEST_SKIP() << "it needs cudashim run --simulate";
  }

  const cudashim_simulator_api* gpu = cudashim_simulator();
  Buffers buffers;
};

TEST_F(Allocate, ReportsAFailure) {
  gpu->fail_next("cudaMalloc", cudaErrorMemoryAllocation);
  EXPECT_EQ(allocate(buffers, 1), cudaErrorMemoryAllocation);
}

TEST_F(Allocate, LeaksNothingIfOnlyOneBufferFits) {
  EXPECT_EQ(allocate(buffers, size_t{10} << 30), cudaErrorMemoryAllocation);
  EXPECT_EQ(gpu->allocations(nullptr, 0), 0);
}
