/* Runs the argument test in CALLER.dll, which it loads anew for each first call.
 * `first_calls CALLER.dll REAL.dll STRIDE` */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

typedef int (*Check)(int index, int is_first);

static Check load(const char* caller, int* total) {
  HMODULE module = LoadLibraryA(caller);
  if (module == NULL) exit(2);
  *total = *(int*)(void*)GetProcAddress(module, "total");
  return (Check)(void*)GetProcAddress(module, "check_function");
}

static void unload(const char* name) {
  while (GetModuleHandleA(name) != NULL) FreeLibrary(GetModuleHandleA(name));
}

int main(int count, char** words) {
  if (count != 4) return 2;
  int passed = 0, total = 1;
  for (int index = 0; index < total; index += atoi(words[3])) {
    passed += load(words[1], &total)(index, 1);
    /* Left loaded, the real one would take the place of the next drop-in. */
    unload(words[1]);
    unload(words[2]);
  }
  const Check check = load(words[1], &total);
  for (int index = 0; index < total; ++index) passed += check(index, index == 0);
  printf("%d passed\n", passed);
  return 0;
}
