/* Puts the first call under strain. `stress SCENARIO EXPECTED [PATH]` exits 0 if all answers hold.
 */
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <cudashim.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int cudaDeviceSynchronize(void);
int cudaDeviceReset(void);
int cudaGetLastError(void);
const char* cudaGetErrorString(int error);
// NOLINTBEGIN(bugprone-reserved-identifier)
void** __cudaRegisterFatBinary(void* binary);
void __cudaRegisterFatBinaryEnd(void** handle);
void __cudaUnregisterFatBinary(void** handle);
// NOLINTEND(bugprone-reserved-identifier)

enum { kThreads = 64 };
#ifdef __aarch64__
enum { kForks = 24 }; /* Under an emulator. */
#else
enum { kForks = 200 };
#endif

static int expected;
static const char* path;
static pthread_barrier_t start_line;
static int calls_at_exit, stop;

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n", what);
  _exit(1);
}

static void* call(void* unused) {
  require(cudaDeviceSynchronize() == expected, "the answer");
  return unused;
}

static void* race(void* unused) {
  pthread_barrier_wait(&start_line);
  for (int i = 0; i < 100; ++i) call(NULL);
  require(cudashim_cudart_explain() != NULL, "the explanation");
  return unused;
}

static void* race_to_missing(void* unused) {
  pthread_barrier_wait(&start_line);
  require(cudaDeviceReset() == 36, "a missing function");
  require(cudaGetLastError() == 36, "the last error");
  require(cudaGetLastError() == 0, "the last error, cleared");
  return unused;
}

static void* register_kernels(void* unused) {
  for (int i = 0; i < 200 || (unused != NULL && !__atomic_load_n(&stop, __ATOMIC_RELAXED)); ++i) {
    void** handle = __cudaRegisterFatBinary(&expected);
    __cudaRegisterFatBinaryEnd(handle);
    __cudaUnregisterFatBinary(handle);
  }
  return NULL;
}

/* Half the threads register while the other half make the runtime turn up. */
static void* race_with_replay(void* number) {
  pthread_barrier_wait(&start_line);
  if ((size_t)number % 2 == 0) register_kernels(NULL);
  return call(NULL);
}

static void in_threads(void* (*work)(void*)) {
  pthread_t threads[kThreads];
  pthread_barrier_init(&start_line, NULL, kThreads);
  for (size_t i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, work, (void*)i);
  for (size_t i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
}

static void* open_plugin(void* unused) {
  require(dlopen(path, RTLD_NOW) != NULL, "opening the plugin");
  return unused;
}

/* The plugin's constructor calls this, with the loader's lock held. */
void from_constructor(void) {
  pthread_barrier_wait(&start_line);
  usleep(50 * 1000);
  call(NULL);
}

static void race_constructor(void) {
  pthread_t thread;
  pthread_barrier_init(&start_line, NULL, 2);
  pthread_create(&thread, NULL, open_plugin, NULL);
  pthread_barrier_wait(&start_line);
  call(NULL);
  pthread_join(thread, NULL);
}

static void wait_for(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  require(status == 0, "a child");
}

static void fork_and_call(void) {
  const pid_t child = fork();
  if (child != 0) return wait_for(child);
  alarm(20);
  register_kernels(NULL);
  call(NULL);
  _exit(0);
}

/* Each round is a fresh process, which forks a little later into another thread's work. */
static void fork_during(void* (*work)(void*), int rounds) {
  for (int round = 0; round < rounds; ++round) {
    const pid_t child = fork();
    if (child != 0) {
      wait_for(child);
      continue;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, work, &stop);
    for (volatile int spin = 0; spin < round * 3000; ++spin) {
    }
    fork_and_call();
    __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
    pthread_join(thread, NULL);
    _exit(0);
  }
}

static void on_small_stack(void) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  require(pthread_attr_setstacksize(&attributes, 128 << 10) == 0, "setting the stack");
  pthread_create(&thread, &attributes, call, NULL);
  pthread_join(thread, NULL);
}

static void* call_cancelled(void* unused) {
  pthread_cancel(pthread_self());
  call(NULL);
  stop = 1;
  pthread_testcancel();
  return unused;
}

static void with_cancellation_pending(void) {
  pthread_t thread;
  void* result = NULL;
  pthread_create(&thread, NULL, call_cancelled, NULL);
  pthread_join(thread, &result);
  require(stop && result == PTHREAD_CANCELED, "cancellation after the call, not inside it");
}

static void call_at_exit(void) {
  if (calls_at_exit) call(NULL);
  calls_at_exit = 0; /* The library is destroyed next. */
}

__attribute__((destructor)) static void call_in_destructor(void) { call_at_exit(); }

__attribute__((constructor)) static void call_in_constructor(int count, char** words) {
  if (count < 3 || strcmp(words[1], "constructor") != 0) return;
  expected = atoi(words[2]);
  call(NULL);
}

int main(int count, char** words) {
  if (count < 3) return 2;
  const char* scenario = words[1];
  expected = atoi(words[2]);
  path = words[3];
  // clang-format off
  if (strcmp(scenario, "threads") == 0) in_threads(race);
  else if (strcmp(scenario, "missing") == 0) in_threads(race_to_missing);
  else if (strcmp(scenario, "replay") == 0) {
    void** kept = __cudaRegisterFatBinary(&expected);
    cudashim_cudart_add_folder(path);
    in_threads(race_with_replay);
    __cudaUnregisterFatBinary(kept);
  }
  else if (strcmp(scenario, "constructor-race") == 0) race_constructor();
  else if (strcmp(scenario, "fork-in-first-call") == 0) fork_during(call, kForks);
  else if (strcmp(scenario, "fork-in-registration") == 0) fork_during(register_kernels, kForks / 4);
  else if (strcmp(scenario, "small-stack") == 0) on_small_stack();
  else if (strcmp(scenario, "cancelled") == 0) with_cancellation_pending();
  else if (strcmp(scenario, "destructor") == 0) calls_at_exit = 1;
  else if (strcmp(scenario, "atexit") == 0) calls_at_exit = atexit(call_at_exit) == 0;
  else if (strcmp(scenario, "constructor") != 0) return 2;
  // clang-format on
  return 0;
}
