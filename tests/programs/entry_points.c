/* Asks the driver named by argv[1] for each name on stdin, in every version up to argv[2] and with
   every flag, and prints a line wherever the answer changes. */
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int (*Query)(const char*, void**, int, unsigned long long);
typedef int (*QueryWithStatus)(const char*, void**, int, unsigned long long, int*);

static char untouched;

static const char* name_of(void* address) {
  Dl_info info;
  if (address == NULL) return "null";
  if (address == &untouched) return "untouched";
  return dladdr(address, &info) && info.dli_saddr == address ? info.dli_sname : "unnamed";
}

int main(int argc, char** argv) {
  void* driver = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (driver == NULL) return 1;
  const Query query = (Query)dlsym(driver, "cuGetProcAddress");
  const QueryWithStatus with_status = (QueryWithStatus)dlsym(driver, "cuGetProcAddress_v2");
  const int newest = (int)strtol(argv[2], NULL, 10);
  char name[256];
  while (scanf("%255s", name) == 1) {
    for (unsigned flags = 0; flags <= 4; ++flags) {
      struct Answer {
        void *first, *second;
        long first_code, second_code, status;
      } before = {0};
      /* Releases have a minor from 0 to 9. */
      for (int version = 0; version <= newest; version += version % 1000 < 90 ? 10 : 910) {
        struct Answer now = {&untouched, &untouched, 0, 0, 0};
        int status = -1;
        now.first_code = query(name, &now.first, version, flags);
        now.second_code = with_status(name, &now.second, version, flags, &status);
        now.status = status;
        if (memcmp(&now, &before, sizeof now) == 0) continue;
        printf("%s %u %d: %ld %s, %ld %s %d\n", name, flags, version, now.first_code,
               name_of(now.first), now.second_code, name_of(now.second), status);
        before = now;
      }
    }
  }
  return 0;
}
