// Good and bad calls, each with the outcome that NVIDIA's documents give it. The output has to be
// the same on a card and on its simulation. It makes no call that may crash a real driver.
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <vector>

namespace {

void note(const char* what, long outcome, long documented) {
  std::printf("%s: %ld%s\n", what, outcome, outcome == documented ? "" : " (not as documented)");
}

#define GIVES(code, ...) note(#__VA_ARGS__, (__VA_ARGS__), code)
#define WORKS(...) GIVES(0, __VA_ARGS__)
#define HOLDS(...) GIVES(1, __VA_ARGS__)

constexpr auto kIn = cudaMemcpyHostToDevice;
constexpr auto kOut = cudaMemcpyDeviceToHost;
constexpr size_t kMiB = 1 << 20;

__global__ void nothing() {}
__constant__ int constants[4];

int attribute(cudaDeviceAttr which) {
  int value = -1;
  cudaDeviceGetAttribute(&value, which, 0);
  return value;
}

int type_of(const void* pointer) {
  cudaPointerAttributes attributes = {};
  cudaPointerGetAttributes(&attributes, pointer);
  return attributes.type;
}

int launch(dim3 grid, dim3 block, size_t shared_memory = 0, cudaStream_t stream = nullptr) {
  cudaGetLastError();
  nothing<<<grid, block, shared_memory, stream>>>();
  return cudaGetLastError();
}

void devices() {
  int count = 0;
  cudaDeviceProp properties = {};
  CUdevice device = 0;
  GIVES(CUDA_ERROR_NOT_INITIALIZED, cuDeviceGetCount(&count));
  GIVES(CUDA_ERROR_INVALID_VALUE, cuInit(1));
  WORKS(cudaGetDeviceCount(&count));
  WORKS(cudaGetDeviceProperties(&properties, 0));
  std::printf("%s, %d.%d, %d multiprocessors, %zu bytes\n", properties.name, properties.major,
              properties.minor, properties.multiProcessorCount, properties.totalGlobalMem);
  HOLDS(properties.warpSize == 32 && properties.maxThreadsDim[2] == 64);
  HOLDS(properties.sharedMemPerBlockOptin == attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
  HOLDS(properties.maxGridSize[1] == attribute(cudaDevAttrMaxGridDimY));
  GIVES(cudaErrorInvalidDevice, cudaSetDevice(count));
  GIVES(cudaErrorInvalidDevice, cudaPeekAtLastError());
  WORKS(cudaSetDevice(0));
  GIVES(cudaErrorInvalidDevice, cudaGetLastError());
  WORKS(cudaGetLastError());
  GIVES(cudaErrorInvalidDevice, cudaGetDeviceProperties(&properties, -1));
  GIVES(cudaErrorInvalidValue, cudaGetDevice(nullptr));
  GIVES(cudaErrorInvalidDevice, cudaDeviceEnablePeerAccess(0, 0));
  GIVES(CUDA_ERROR_INVALID_DEVICE, cuDeviceGet(&device, count));
  HOLDS(std::strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady") == 0);
}

void allocations() {
  char* block = nullptr;
  char* pinned = nullptr;
  char* managed = nullptr;
  size_t pitch = 0;
  std::vector<char> host(kMiB);
  GIVES(cudaErrorMemoryAllocation, cudaMalloc(&block, size_t{1} << 42));
  GIVES(cudaErrorInvalidValue, cudaMalloc(static_cast<void**>(nullptr), 1));
  WORKS(cudaMalloc(&block, 0));
  HOLDS(block == nullptr);
  WORKS(cudaFree(nullptr));
  WORKS(cudaMalloc(&block, 100));
  HOLDS(reinterpret_cast<size_t>(block) % 256 == 0);
  GIVES(cudaMemoryTypeDevice, type_of(block + 99));
  GIVES(cudaErrorInvalidValue, cudaFree(block + 1));
  GIVES(cudaErrorInvalidValue, cudaFreeHost(block));
  WORKS(cudaFree(block));
  GIVES(cudaErrorInvalidValue, cudaFree(block));
  GIVES(cudaErrorInvalidValue, cudaFree(host.data()));
  WORKS(cudaMallocHost(&pinned, 100));
  GIVES(cudaMemoryTypeHost, type_of(pinned));
  WORKS(cudaFreeHost(pinned));
  WORKS(cudaMallocManaged(&managed, 100));
  GIVES(cudaMemoryTypeManaged, type_of(managed));
  WORKS(cudaFree(managed));
  GIVES(cudaMemoryTypeUnregistered, type_of(host.data()));
  GIVES(cudaErrorHostMemoryNotRegistered, cudaHostUnregister(host.data()));
  WORKS(cudaHostRegister(host.data(), host.size(), 0));
  GIVES(cudaErrorHostMemoryAlreadyRegistered, cudaHostRegister(host.data(), host.size(), 0));
  WORKS(cudaHostUnregister(host.data()));
  WORKS(cudaMallocPitch(&block, &pitch, 100, 3));
  GIVES(512, pitch);
  WORKS(cudaFree(block));
  WORKS(cudaMallocAsync(&block, kMiB, nullptr));
  WORKS(cudaFreeAsync(block, nullptr));
}

void copies() {
  char* block = nullptr;
  char text[16] = {};
  const int numbers[4] = {1, 2, 3, 4};
  int number = 0;
  WORKS(cudaMalloc(&block, 2 * kMiB));
  WORKS(cudaMemcpy(block, "abcdefgh", 9, kIn));
  WORKS(cudaMemset(block + 2, 'x', 3));
  WORKS(cudaMemcpy(block + 512, block, 9, cudaMemcpyDeviceToDevice));
  WORKS(cudaMemcpy(text, block + 512, 9, cudaMemcpyDefault));
  HOLDS(std::strcmp(text, "abxxxfgh") == 0);
  WORKS(cudaMemcpy2D(text, 4, block, 512, 2, 2, kOut));
  HOLDS(std::strcmp(text, "abxxabgh") == 0);
  WORKS(cuMemsetD16(reinterpret_cast<CUdeviceptr>(block), 'p' + ('q' << 8), 3));
  WORKS(cuMemcpyDtoH(text, reinterpret_cast<CUdeviceptr>(block + 1), 8));
  HOLDS(std::strcmp(text, "qpqpqgh") == 0);
  GIVES(CUDA_ERROR_INVALID_VALUE, cuMemsetD32(reinterpret_cast<CUdeviceptr>(block + 1), 0, 1));
  WORKS(cudaMemcpy(block, text, 0, kIn));
  GIVES(cudaErrorInvalidValue, cudaMemcpy(block + 2 * kMiB - 8, text, 9, kIn));
  GIVES(cudaErrorInvalidValue, cudaMemcpy(text, block + 2 * kMiB - 8, 9, kOut));
  GIVES(cudaErrorInvalidValue, cudaMemset(block, 0, 2 * kMiB + 1));
  GIVES(cudaErrorInvalidValue, cudaMemcpy(nullptr, text, 1, kIn));
  GIVES(cudaErrorInvalidValue, cudaMemset(text, 0, 1));
  GIVES(cudaErrorInvalidMemcpyDirection,
        cudaMemcpy(block, text, 1, static_cast<cudaMemcpyKind>(7)));
  GIVES(cudaErrorInvalidPitchValue, cudaMemcpy2D(text, 1, block, 512, 2, 2, kOut));
  WORKS(cudaMemcpyToSymbol(constants, numbers, sizeof numbers));
  WORKS(launch(1, 1));
  WORKS(cudaMemcpyFromSymbol(&number, constants, sizeof number, 2 * sizeof number));
  GIVES(3, number);
  GIVES(cudaErrorInvalidValue, cudaMemcpyToSymbol(constants, text, 4, sizeof numbers));
  GIVES(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(number, text, 4));
  WORKS(cudaFree(block));
}

void virtual_memory() {
  CUmemAllocationProp where = {};
  where.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  where.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  const CUmemAccessDesc access = {where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle halves[2] = {};
  CUdeviceptr start = 0;
  char text[5] = {};
  GIVES(CUDA_ERROR_INVALID_VALUE, cuMemCreate(halves, 1000, &where, 0));
  WORKS(cuMemAddressReserve(&start, 4 * kMiB, 0, 0, 0));
  for (const int half : {0, 1}) {
    WORKS(cuMemCreate(&halves[half], 2 * kMiB, &where, 0));
    WORKS(cuMemMap(start + half * 2 * kMiB, 2 * kMiB, 0, halves[half], 0));
    WORKS(cuMemRelease(halves[half]));
  }
  WORKS(cuMemSetAccess(start, 4 * kMiB, &access, 1));
  WORKS(cuMemcpyHtoD(start + 2 * kMiB - 2, "seam", 5));
  WORKS(cuMemcpyDtoH(text, start + 2 * kMiB - 2, 5));
  HOLDS(std::strcmp(text, "seam") == 0);
  WORKS(cuMemUnmap(start, 4 * kMiB));
  WORKS(cuMemAddressFree(start, 4 * kMiB));
}

void launches() {
  const int most = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  constexpr auto kSharedLimit = cudaFuncAttributeMaxDynamicSharedMemorySize;
  WORKS(launch(dim3(1 << 20, 2), dim3(32, 32)));
  GIVES(cudaErrorInvalidConfiguration, launch(1, 1025));
  GIVES(cudaErrorInvalidConfiguration, launch(1, dim3(64, 32)));
  GIVES(cudaErrorInvalidConfiguration, launch(1, dim3(1, 1, 65)));
  GIVES(cudaErrorInvalidConfiguration, launch(0, 1));
  GIVES(cudaErrorInvalidConfiguration, launch(dim3(1, 65536), 1));
  WORKS(launch(1, 1, 48 << 10));
  GIVES(cudaErrorInvalidValue, launch(1, 1, most));
  GIVES(cudaErrorInvalidValue, cudaFuncSetAttribute(nothing, kSharedLimit, most + 1));
  WORKS(cudaFuncSetAttribute(nothing, kSharedLimit, most));
  WORKS(launch(1, 1, most));
  WORKS(cudaDeviceSynchronize());
}

void streams_and_events() {
  cudaStream_t stream = nullptr;
  cudaEvent_t start = nullptr;
  cudaEvent_t untimed = nullptr;
  float time = 0;
  int priority = 1;
  GIVES(cudaErrorInvalidValue, cudaStreamCreateWithFlags(&stream, 8));
  WORKS(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, 100));
  WORKS(cudaStreamGetPriority(stream, &priority));
  GIVES(0, priority);
  GIVES(cudaErrorInvalidValue, cudaEventCreateWithFlags(&start, 64));
  WORKS(cudaEventCreate(&start));
  WORKS(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  WORKS(cudaEventQuery(start));
  GIVES(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&time, start, start));

  // The callback waits for a byte on the pipe, and the work after it waits too.
  int ends[2] = {};
  WORKS(pipe(ends));
  const auto wait = [](void* end) { HOLDS(read(*static_cast<int*>(end), end, 1) == 1); };
  std::fflush(stdout);
  const int added = cudaLaunchHostFunc(stream, wait, &ends[0]);
  const int recorded = cudaEventRecord(start, stream);
  WORKS(added + recorded);
  GIVES(cudaErrorNotReady, cudaStreamQuery(stream));
  GIVES(cudaErrorNotReady, cudaEventQuery(start));
  const bool is_released = write(ends[1], "", 1) == 1 && cudaEventSynchronize(start) == cudaSuccess;
  HOLDS(is_released);
  WORKS(cudaEventRecord(untimed, stream));
  WORKS(cudaStreamSynchronize(stream));
  WORKS(cudaStreamQuery(stream));
  WORKS(cudaEventElapsedTime(&time, start, start));
  GIVES(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&time, start, untimed));
  GIVES(cudaErrorInvalidResourceHandle, cudaEventDestroy(nullptr));
  WORKS(cudaEventDestroy(start));
  WORKS(cudaStreamDestroy(stream));
}

void graphs() {
  constexpr auto kGlobal = cudaStreamCaptureModeGlobal;
  cudaStream_t stream = nullptr;
  cudaStream_t side = nullptr;
  cudaEvent_t fork = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  char* block = nullptr;
  char byte = 0;
  size_t count = 0;
  WORKS(cudaStreamCreate(&stream) + cudaStreamCreate(&side) + cudaEventCreate(&fork));
  WORKS(cudaMalloc(&block, 1) + cudaMemset(block, 1, 1));
  GIVES(cudaErrorStreamCaptureUnsupported, cudaStreamBeginCapture(cudaStreamLegacy, kGlobal));
  GIVES(cudaErrorIllegalState, cudaStreamEndCapture(stream, &graph));
  WORKS(cudaStreamBeginCapture(stream, kGlobal));
  WORKS(cudaMemsetAsync(block, 2, 1, stream));
  WORKS(cudaStreamEndCapture(stream, &graph));
  WORKS(cudaGraphGetNodes(graph, nullptr, &count));
  GIVES(1, count);
  WORKS(cudaMemcpy(&byte, block, 1, kOut));
  GIVES(1, byte);
  WORKS(cudaGraphInstantiate(&executable, graph, 0));
  WORKS(cudaGraphLaunch(executable, stream));
  WORKS(cudaMemcpy(&byte, block, 1, kOut));
  GIVES(2, byte);

  WORKS(cudaStreamBeginCapture(stream, kGlobal));
  GIVES(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize(stream));
  GIVES(cudaErrorStreamCaptureInvalidated, launch(1, 1, 0, stream));
  GIVES(cudaErrorStreamCaptureInvalidated, cudaStreamEndCapture(stream, &graph));
  WORKS(cudaStreamBeginCapture(stream, kGlobal));
  GIVES(cudaErrorStreamCaptureUnsupported, cudaMalloc(&block, 1));
  GIVES(cudaErrorStreamCaptureInvalidated, cudaStreamEndCapture(stream, &graph));
  WORKS(cudaStreamBeginCapture(stream, kGlobal));
  GIVES(cudaErrorStreamCaptureImplicit, launch(1, 1));
  GIVES(cudaErrorStreamCaptureInvalidated, cudaStreamEndCapture(stream, &graph));
  WORKS(cudaStreamBeginCapture(stream, kGlobal));
  WORKS(cudaEventRecord(fork, stream) + cudaStreamWaitEvent(side, fork));
  WORKS(launch(1, 1, 0, side));
  GIVES(cudaErrorStreamCaptureUnjoined, cudaStreamEndCapture(stream, &graph));
}

void contexts() {
  CUcontext primary = nullptr;
  CUcontext current = nullptr;
  CUdeviceptr block = 0;
  CUmodule module = nullptr;
  WORKS(cuDevicePrimaryCtxRetain(&primary, 0));
  WORKS(cuCtxPopCurrent(&current));
  HOLDS(current == primary);
  GIVES(CUDA_ERROR_INVALID_CONTEXT, cuMemAlloc(&block, 1));
  WORKS(cuCtxPushCurrent(primary));
  GIVES(CUDA_ERROR_INVALID_VALUE, cuMemAlloc(&block, 0));
  GIVES(CUDA_ERROR_FILE_NOT_FOUND, cuModuleLoad(&module, "/no/such/file"));
  GIVES(CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
        cuModuleLoadData(&module, ".version 99.0\n.target sm_75\n"));
  WORKS(cuMemAlloc(&block, 1));
  WORKS(cudaDeviceReset());
  GIVES(cudaErrorInvalidValue, cudaFree(reinterpret_cast<void*>(block)));

  int status = 0;
  std::fflush(stdout);
  if (fork() == 0) _exit(cudaFree(nullptr));
  wait(&status);
  note("a call after fork", WEXITSTATUS(status), cudaErrorInitializationError);
}

}  // namespace

int main() {
  devices();
  allocations();
  copies();
  virtual_memory();
  launches();
  streams_and_events();
  graphs();
  contexts();
}
