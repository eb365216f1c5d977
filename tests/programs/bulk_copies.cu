// The bulk copies of sm_90, to shared memory and back. It prints how many values are wrong.
#include <cstdio>

constexpr int kThreads = 128;
constexpr int kRounds = 3;
constexpr unsigned kBytes = kThreads * sizeof(int);

// One warp announces the bytes and another copies them, so that each order occurs.
__global__ void reverse(const int* in, int* out, int copying_warp) {
  __shared__ alignas(16) int tile[kThreads];
  __shared__ unsigned long long memory_barrier;
  const unsigned to = __cvta_generic_to_shared(tile);
  const unsigned barrier = __cvta_generic_to_shared(&memory_barrier);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier));
  __syncthreads();
  unsigned is_leader = 0;
  unsigned leader = 0;
  asm volatile("{ .reg .pred p; elect.sync %1|p, -1; selp.u32 %0, 1, 0, p; }"
               : "=r"(is_leader), "=r"(leader));
  if (__ballot_sync(~0U, is_leader) != 1U << leader) __trap();

  for (int round = 0; round < kRounds; ++round, in += kThreads, out += kThreads) {
    if (is_leader && threadIdx.x / 32 == 1) {
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(kBytes));
    }
    if (is_leader && threadIdx.x / 32 == copying_warp) {
      asm volatile(
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, "
          "[%3];" ::"r"(to),
          "l"(in), "r"(kBytes), "r"(barrier)
          : "memory");
    }
    for (unsigned is_there = 0; !is_there;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
          : "=r"(is_there)
          : "r"(barrier), "r"(round % 2)
          : "memory");
    }
    const int value = tile[kThreads - 1 - threadIdx.x];
    __syncthreads();
    tile[threadIdx.x] = value;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x == 0) {
      asm volatile(
          "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
          "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::"l"(out),
          "r"(to), "r"(kBytes)
          : "memory");
    }
    __syncthreads();
  }
}

int main(int count, char**) {
  int* in = nullptr;
  int* out = nullptr;
  cudaMallocManaged(&in, kRounds * kBytes);
  cudaMallocManaged(&out, kRounds * kBytes);
  int wrong = 0;
  for (const int copying_warp : {0, 3}) {
    for (int i = 0; i < kRounds * kThreads; ++i) in[i] = i + copying_warp;
    // With an argument, the last copy passes the end.
    reverse<<<1, kThreads>>>(in + (count > 1 ? 4 : 0), out, copying_warp);
    if (cudaDeviceSynchronize() != cudaSuccess) return 2;
    for (int i = 0; i < kRounds * kThreads; ++i) wrong += out[i] != in[i ^ (kThreads - 1)];
  }
  std::printf("%d", wrong);
}
