/* One link of a chain of three modules, of which the first is a program. With USES it calls the
   runtime. It links the next one, or with OPENS it opens that, by the path in NEXT_<its level>. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef LEVEL
#define LEVEL 0
#endif
#define TEXT_OF(x) #x
#define TEXT(x) TEXT_OF(x)

int cudaDeviceSynchronize(void);

/* Those of all modules, for the program to call in any order. */
extern int (*users[3])(void);

#ifdef USES
static int use(void) { return cudaDeviceSynchronize(); }
#endif

__attribute__((constructor)) static void start(void) {
#ifdef USES
  users[LEVEL] = use;
#endif
#ifdef OPENS
  if (dlopen(getenv("NEXT_" TEXT(LEVEL)), RTLD_NOW) == NULL) exit(127);
#endif
}

#if LEVEL == 0
int (*users[3])(void);

/* Each argument is a level to call, "cd" or "unset". */
int main(int count, char** words) {
  for (int i = 1; i < count; ++i) {
    if (words[i][0] == 'c' && chdir("elsewhere") != 0) return 2;
    if (words[i][0] == 'u') unsetenv("LD_LIBRARY_PATH");
    if (words[i][1] == '\0') printf("%d\n", users[words[i][0] - '0']());
  }
  return 0;
}
#endif
