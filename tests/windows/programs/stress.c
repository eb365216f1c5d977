/* Puts the first call under strain. `stress SCENARIO EXPECTED [PATH]` exits 0 if all answers hold.
 */
#include <cudashim.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

int cudaDeviceSynchronize(void);
int cudaDeviceReset(void);
int cudaGetLastError(void);
// NOLINTBEGIN(bugprone-reserved-identifier)
void** __cudaRegisterFatBinary(void* binary);
void __cudaRegisterFatBinaryEnd(void** handle);
void __cudaUnregisterFatBinary(void** handle);
// NOLINTEND(bugprone-reserved-identifier)

enum { kThreads = 64, kStack = 128 << 10 };

static int expected;
static const char* path;
static HANDLE start_line;

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n", what);
  TerminateProcess(GetCurrentProcess(), 1);
}

static void call(void) { require(cudaDeviceSynchronize() == expected, "the answer"); }

static void register_kernels(void) {
  for (int i = 0; i < 200; ++i) {
    void** handle = __cudaRegisterFatBinary(&expected);
    __cudaRegisterFatBinaryEnd(handle);
    __cudaUnregisterFatBinary(handle);
  }
}

static DWORD race(void* number) {
  WaitForSingleObject(start_line, INFINITE);
  /* With a path, half the threads register while the other half make the runtime turn up. */
  if (path != NULL && (size_t)number % 2 == 0) register_kernels();
  for (int i = 0; i < 100; ++i) call();
  require(cudashim_cudart_explain() != NULL, "the explanation");
  return 0;
}

static DWORD race_to_missing(void* number) {
  WaitForSingleObject(start_line, INFINITE);
  require(cudaDeviceReset() == 36, "a missing function");
  require(cudaGetLastError() == 36, "the last error");
  require(cudaGetLastError() == 0, "the last error, cleared");
  return (DWORD)(size_t)number;
}

static void in_threads(LPTHREAD_START_ROUTINE work) {
  HANDLE threads[kThreads];
  for (size_t i = 0; i < kThreads; ++i) {
    threads[i] =
        CreateThread(NULL, kStack, work, (void*)i, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
  }
  Sleep(100);
  SetEvent(start_line);
  require(WaitForMultipleObjects(kThreads, threads, TRUE, INFINITE) == WAIT_OBJECT_0, "joining");
}

static DWORD open_plugin(void* name) {
  require(LoadLibraryA(name) != NULL, "opening the plugin");
  return 0;
}

/* The plugin's DllMain calls these, with the loader's lock held. */
__declspec(dllexport) void when_attached(void) {
  SetEvent(start_line);
  Sleep(50);
  call();
}

__declspec(dllexport) void when_detached(void) {
  register_kernels();
  call();
}

static void race_plugin(void) {
  HANDLE thread = CreateThread(NULL, 0, open_plugin, (void*)path, 0, NULL);
  WaitForSingleObject(start_line, INFINITE);
  call();
  WaitForSingleObject(thread, INFINITE);
}

static DWORD register_late(void* binary) {
  __cudaRegisterFatBinary(binary);
  cudashim_cudart_add_folder(path);
  return cudashim_cudart_load();
}

/* This runtime never returns from the replay, so the thread ends with the shim's lock held. */
static void outlive_lock_holder(void) {
  HANDLE replaying = CreateEventA(NULL, TRUE, FALSE, "cudashim-replaying");
  HANDLE thread = CreateThread(NULL, 0, register_late, NULL, 0, NULL);
  WaitForSingleObject(replaying, INFINITE);
  TerminateThread(thread, 0);
  __cudaUnregisterFatBinary((void**)&expected);
}

int main(int count, char** words) {
  if (count < 3) return 2;
  const char* scenario = words[1];
  expected = atoi(words[2]);
  path = words[3];
  start_line = CreateEventW(NULL, TRUE, FALSE, NULL);
  // clang-format off
  if (strcmp(scenario, "threads") == 0) in_threads(race);
  else if (strcmp(scenario, "missing") == 0) in_threads(race_to_missing);
  else if (strcmp(scenario, "replay") == 0) {
    void** kept = __cudaRegisterFatBinary(&expected);
    cudashim_cudart_add_folder(path);
    in_threads(race);
    __cudaUnregisterFatBinary(kept);
  }
  else if (strcmp(scenario, "in-dll-main") == 0) open_plugin((void*)path);
  else if (strcmp(scenario, "dll-main-race") == 0) race_plugin();
  else if (strcmp(scenario, "killed-lock-holder") == 0) outlive_lock_holder();
  else return 2;
  // clang-format on
  return 0;
}
