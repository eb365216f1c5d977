/* Threads that use every part of the simulator at once, with callbacks and forks in between. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void* Handle;
int cudaSetDevice(int), cudaMalloc(void**, size_t), cudaFree(void*), cudaStreamCreate(Handle*);
int cudaMallocHost(void**, size_t), cudaFreeHost(void*), cudaStreamDestroy(Handle);
int cudaMemcpyAsync(void*, const void*, size_t, int, Handle), cudaStreamSynchronize(Handle);
int cudaLaunchHostFunc(Handle, void (*)(void*), void*);

enum { kThreads = 4, kRounds = 300, kAnyWay = 4, kSize = 64 };
static atomic_int failures;

static void check(int status) { failures += status != 0; }
static void fill(void* bytes) { memset(bytes, 'x', kSize); }

static void* work(void* number) {
  check(cudaSetDevice((int)((size_t)number % 2)));
  for (int round = 0; round < kRounds; ++round) {
    char *device = NULL, *pinned = NULL, copy[kSize] = {0};
    Handle stream = NULL;
    check(cudaStreamCreate(&stream) | cudaMalloc((void**)&device, kSize));
    check(cudaMallocHost((void**)&pinned, kSize));
    /* The copy has to wait for the callback. */
    check(cudaLaunchHostFunc(stream, fill, pinned));
    check(cudaMemcpyAsync(device, pinned, kSize, kAnyWay, stream));
    check(cudaMemcpyAsync(copy, device, kSize, kAnyWay, stream));
    check(cudaStreamSynchronize(stream));
    check(copy[kSize - 1] != 'x');
    check(cudaFree(device) | cudaFreeHost(pinned) | cudaStreamDestroy(stream));
  }
  return NULL;
}

int main(void) {
  pthread_t threads[kThreads];
  check(cudaFree(NULL));
  for (size_t i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, work, (void*)i);
  for (int round = 0; round < 10; ++round) {
    int status = 0;
    if (fork() == 0) _exit(cudaFree(NULL));
    wait(&status);
    check(WEXITSTATUS(status) != 3);
  }
  for (size_t i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  printf("%d failures\n", failures);
}
