// faulty_kernels CASE: runs one kernel with a fault, and prints the statuses of two waits for it.
#include <cooperative_groups.h>

#include <cassert>
#include <cstdio>
#include <string>

__global__ void past_the_end(int* values) { values[threadIdx.x + 1] = 1; }
__global__ void misaligned(char* bytes) { *reinterpret_cast<int*>(bytes + 2) = 1; }
__global__ void asserts(int* values) { assert(values[threadIdx.x] != 0 || threadIdx.x != 5); }
__global__ void waits_for_the_host(volatile int* flag) {
  while (*flag == 0) continue;
}

__global__ void shared_past_the_end(int* values) {
  __shared__ volatile int tile[32];
  tile[threadIdx.x] = values[0];
}

__global__ void races(int* values) {
  __shared__ int tile[64];
  tile[threadIdx.x] = 1;
  values[threadIdx.x] = tile[63 - threadIdx.x];
}

// With a step of 0 they all write the same, which is harmless.
__global__ void raise_flag(int* values, int step) {
  __shared__ int flag;
  flag = 1 + step * threadIdx.x;
  __syncthreads();
  values[threadIdx.x] = flag;
}

__global__ void share_properly(int* values) {
  __shared__ int lock, count, product;
  if (threadIdx.x == 0) lock = count = 0, product = 1;
  __syncthreads();
  for (int seen = product, old = 0; seen != old;) {
    old = seen;
    seen = atomicCAS(&product, old, old * -1);
  }
  __syncthreads();
  for (int was_taken = 1; was_taken;) {
    asm volatile("atom.acquire.cta.exch.b32 %0, [%1], 1;"
                 : "=r"(was_taken)
                 : "l"(&lock)
                 : "memory");
  }
  ++count;
  asm volatile("st.release.cta.b32 [%0], 0;" ::"l"(&lock) : "memory");
  cooperative_groups::tiled_partition<64>(cooperative_groups::this_thread_block()).sync();
  assert(count == 64 && product == 1);
}

__global__ void reads(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void samples(cudaTextureObject_t texture, int* to) { *to = tex1Dfetch<int>(texture, 0); }

int main(int, char** arguments) {
  const std::string name = arguments[1];
  int* values = nullptr;
  int* other = nullptr;
  cudaMalloc(&values, 64 * sizeof(int));
  cudaMalloc(&other, 64 * sizeof(int));
  cudaMemset(values, 0, 64 * sizeof(int));
  if (name == "past_the_end" || name == "unasked") past_the_end<<<1, 64>>>(values);
  if (name == "freed" && cudaFree(other) == cudaSuccess) reads<<<1, 64>>>(other, values);
  if (name == "misaligned") misaligned<<<1, 1>>>(reinterpret_cast<char*>(values));
  if (name == "asserts") asserts<<<2, 32>>>(values);
  if (name == "waits") waits_for_the_host<<<1, 1>>>(values);
  if (name == "shared") shared_past_the_end<<<1, 33>>>(values);
  if (name == "races") races<<<1, 64>>>(values);
  if (name == "same_value") raise_flag<<<1, 64>>>(values, 0);
  if (name == "different_values") raise_flag<<<1, 32>>>(values, 1);
  if (name == "proper") share_properly<<<1, 64>>>(values);
  if (name == "unwritten") reads<<<1, 64>>>(other, values);
  if (name == "texture") samples<<<1, 1>>>(0, values);
  if (name == "unasked") return 0;
  std::printf("%d ", cudaGetLastError());
  std::printf("%d ", cudaDeviceSynchronize());
  std::printf("%d", cudaMemset(values, 0, 1));
}
