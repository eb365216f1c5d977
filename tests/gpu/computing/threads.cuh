// What threads do together: shuffles, votes, barriers, atomics, and waiting for each other.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_fp16.h>

#include "check.cuh"

constexpr unsigned kAll = ~0U;

__global__ void within_a_warp() {
  const unsigned lane = threadIdx.x % 32;
  CHECK(__shfl_sync(kAll, 3 * lane, 5) == 15);
  CHECK(__shfl_sync(kAll, lane, 3, 8) == lane / 8 * 8 + 3);
  CHECK(__shfl_up_sync(kAll, lane, 2, 16) == (lane % 16 < 2 ? lane : lane - 2));
  CHECK(__shfl_down_sync(kAll, lane + 0.5, 3) == (lane > 28 ? lane : lane + 3) + 0.5);
  CHECK(__shfl_xor_sync(kAll, lane, 21) == (lane ^ 21));
  CHECK(__ballot_sync(kAll, lane % 2) == 0xaaaaaaaa);
  CHECK(__any_sync(kAll, lane == 31) && !__all_sync(kAll, lane != 0) &&
        !__uni_sync(kAll, lane < 9));
  CHECK(__match_any_sync(kAll, lane / 4) == 15U << lane / 4 * 4);
  CHECK(__reduce_add_sync(kAll, lane) == 496 &&
        __reduce_min_sync(kAll, 7 - static_cast<int>(lane)) == -24);
  // The two branches meet, although each has its own instruction.
  const unsigned other =
      lane % 2 != 0 ? __shfl_xor_sync(kAll, lane + 100, 1) : __shfl_xor_sync(kAll, lane, 1) - 100;
  CHECK(other == (lane ^ 1));
  if (lane < 8) CHECK(__ballot_sync(0xff, lane > 5) == 0xc0);
}

__global__ void at_barriers() {
  extern __shared__ int values[];
  const int own = threadIdx.x + blockDim.x * threadIdx.y;
  values[own] = own;
  CHECK(__syncthreads_count(own % 3 == 0) == 34);
  CHECK(values[99 - own] == 99 - own);
  CHECK(__syncthreads_or(own == 70) && !__syncthreads_and(own != 70));
  if (own >= 40) return;  // Nobody waits for these.
  values[own] = -own;
  __syncthreads();
  CHECK(values[39 - own] == own - 39);
}

struct Totals {
  int sum, least, turns;
  unsigned wrapped, bits, shared;
  unsigned long long wide;
  float single;
  double precise;
  __half2 halves;
};

__global__ void add_up(Totals* totals) {
  __shared__ unsigned count;
  const int own = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, 2);
  atomicAdd(&totals->sum, own);
  atomicMin(&totals->least, 5 - own);
  atomicInc(&totals->wrapped, 6);
  atomicOr(&totals->bits, 1U << own % 20);
  atomicMax(&totals->wide, 1ULL << own % 50);
  atomicAdd(&totals->single, 0.5F);
  atomicAdd(&totals->precise, 0.25);
  atomicAdd(&totals->halves, __floats2half2_rn(1, -0.5F));
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(&totals->shared, count);
}

// Lanes of one warp take a lock in turn, which needs each to get on by itself.
__global__ void under_a_lock(int* lock, volatile int* turns) {
  while (atomicCAS(lock, 0, 1) != 0) continue;
  __threadfence();
  *turns = *turns + 1;
  __threadfence();
  atomicExch(lock, 0);
}

__global__ void across_the_grid(int* values) {
  const auto grid = cooperative_groups::this_grid();
  for (int round = 1; round <= 3; ++round) {
    values[grid.thread_rank()] = round;
    grid.sync();
    CHECK(values[grid.size() - 1 - grid.thread_rank()] == round);
    grid.sync();
  }
}

// Tiles of several warps use the shared memory that a card reserves.
__global__ void in_wide_tiles() {
  namespace groups = cooperative_groups;
  __shared__ int own[128];
  own[threadIdx.x] = threadIdx.x;
  const auto tile = groups::tiled_partition<64>(groups::this_thread_block());
  const int sum = groups::reduce(tile, own[threadIdx.x], groups::plus<int>());
  CHECK(sum == threadIdx.x / 64 * 4096 + 2016);
  CHECK(own[threadIdx.x ^ 63] == (threadIdx.x ^ 63));
}

// It lacks a barrier after its reads, which a card forgives since the loads between take so long.
__global__ void reverse_twice(const int* in, int* out) {
  __shared__ int tile[128];
  for (int start = 0; start < 256; start += 128) {
    tile[threadIdx.x] = in[start + threadIdx.x];
    __syncthreads();
    out[start + threadIdx.x] = tile[127 - threadIdx.x];
  }
}

void threads() {
  within_a_warp<<<2, 64>>>();
  at_barriers<<<3, dim3(20, 5), 400>>>();
  in_wide_tiles<<<2, 128>>>();
  auto* totals = managed<Totals>(1);
  int* values = managed<int>(1024);
  add_up<<<10, 100>>>(totals);
  under_a_lock<<<3, 40>>>(managed<int>(1), &totals->turns);
  void* arguments[] = {&values};
  CHECK(cudaLaunchCooperativeKernel(across_the_grid, 5, 64, arguments) == cudaSuccess);
  CHECK(finished());
  CHECK(totals->sum == 499500 && totals->least == -994 && totals->wrapped == 1000 % 7);
  CHECK(totals->bits == 0xfffff && totals->wide == 1ULL << 49 && totals->shared == 2000);
  CHECK(totals->single == 500 && totals->precise == 250 && totals->turns == 120);
  CHECK(__low2float(totals->halves) == 1000 && __high2float(totals->halves) == -500);
  for (int i = 0; i < 256; ++i) values[i] = i;
  reverse_twice<<<1, 128>>>(values, values + 256);
  CHECK(finished());
#ifndef __CUDACC_DEBUG__  // There no load says which memory it is from.
  for (int i = 0; i < 256; ++i) CHECK(values[256 + i] == (i ^ 127));
#endif
}
