/* Prints the nanoseconds that a first call takes, and the bytes that it asks of malloc.
 *   first_call load                   the shim's search, load and binding
 *   first_call dlopen FILE            dlopen alone, to compare with
 *   first_call device [FILE]          a call that needs the driver: through the shim, or in FILE
 *   first_call entries COUNT FOLDER   with FOLDER/0 to FOLDER/<COUNT - 1> in CUDASHIM_PATH
 *   first_call mappings COUNT FILE    with FILE loaded, and COUNT mappings listed before it */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

void* __libc_malloc(size_t size);  // NOLINT(bugprone-reserved-identifier)

/* The real one returns at once. Most others would look for the driver. */
void* __cudaGetProcAddress(void);  // NOLINT(bugprone-reserved-identifier)
int cudaDeviceSynchronize(void);

static size_t allocated;

void* malloc(size_t size) {
  allocated += size;
  return __libc_malloc(size);
}

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void set_entries(int count, const char* folder) {
  char* list = calloc(count, strlen(folder) + 16);
  char* end = list;
  for (int i = 0; i < count; ++i) end += sprintf(end, "%s/%d:", folder, i);
  setenv("CUDASHIM_PATH", list, 1);
  free(list);
}

static void add_mappings(int count) {
  const size_t page = getpagesize();
  char* start = mmap(NULL, count * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; i < count; i += 2) mprotect(start + i * page, page, PROT_NONE);
}

static int call_device(const char* file) {
  if (file == NULL) return cudaDeviceSynchronize();
  return ((int (*)(void))dlsym(dlopen(file, RTLD_NOW), "cudaDeviceSynchronize"))();
}

int main(int count, char** words) {
  if (count < 2) return 2;
  if (strcmp(words[1], "entries") == 0) set_entries(atoi(words[2]), words[3]);
  if (strcmp(words[1], "mappings") == 0 && dlopen(words[3], RTLD_NOW)) add_mappings(atoi(words[2]));
  const int is_plain = strcmp(words[1], "dlopen") == 0;
  now(); /* Its own first call is not to be timed. */
  allocated = 0;
  getppid(); /* Marks the start and the end for strace. */
  const long start = now();
  const int found = strcmp(words[1], "device") == 0 ? call_device(words[2])
                    : is_plain                      ? dlopen(words[2], RTLD_NOW) != NULL
                                                    : __cudaGetProcAddress() == NULL;
  const long end = now();
  getppid();
  printf("%ld %zu %d\n", end - start, allocated, found);
  return 0;
}
