/* What NVIDIA's runtime can answer without a driver. */
#include <stdio.h>

typedef struct {
  int x, y, z, w, kind;
} Channel;
typedef struct {
  unsigned x, y, z;
} Dim3;

int cudaRuntimeGetVersion(int* version);
int cudaDriverGetVersion(int* version);
int cudaGetDeviceCount(int* count);
int cudaMalloc(void** memory, size_t size);
int cudaGetLastError(void);
int cudaD3D11GetDevice(int* device, void* adapter);
const char* cudaGetErrorString(int error);
Channel cudaCreateChannelDesc(int x, int y, int z, int w, int kind);
// NOLINTBEGIN(bugprone-reserved-identifier)
unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared, void* stream);
int __cudaPopCallConfiguration(Dim3* grid, Dim3* block, size_t* shared, void* stream);
// NOLINTEND(bugprone-reserved-identifier)

#define ASK(function, ...)                             \
  do {                                                 \
    int value = -1;                                    \
    const int error = function(&value, ##__VA_ARGS__); \
    printf("%s: %d %d\n", #function, error, value);    \
  } while (0)

int main(void) {
  ASK(cudaRuntimeGetVersion);
  ASK(cudaDriverGetVersion);
  ASK(cudaGetDeviceCount);
  ASK(cudaD3D11GetDevice, NULL);
  void* memory = NULL;
  printf("%d\n", cudaMalloc(&memory, 16));
  printf("%d\n", cudaGetLastError());
  for (int error = 0; error < 1000; ++error) {
    const char* text = cudaGetErrorString(error);
    puts(text != NULL ? text : "null");
  }

  const Channel channel = cudaCreateChannelDesc(1, 2, 3, 4, 5);
  printf("%d %d %d %d %d\n", channel.x, channel.y, channel.z, channel.w, channel.kind);
  Dim3 grid = {0}, block = {0};
  size_t shared = 0;
  printf("%u\n", __cudaPushCallConfiguration((Dim3){1, 2, 3}, (Dim3){4, 5, 6}, 7, NULL));
  printf("%d\n", __cudaPopCallConfiguration(&grid, &block, &shared, &memory));
  printf("%u %u %d\n", grid.z, block.y, (int)shared);
  return 0;
}
