/* A runtime that prints each registration call. Its handles are 0x1000, 0x2000 and so on. */
#include <stdio.h>

typedef unsigned long long Word;

static Word handles;

static void say(const char* name, int count, const Word* words) {
#ifndef QUIET
  printf("%s", name);
  for (int i = 0; i < count; ++i) printf(" %llx", words[i]);
  printf("\n");
#endif
  (void)name, (void)count, (void)words;
}

#define SAY(name, ...) \
  say(name, sizeof((Word[]){__VA_ARGS__}) / sizeof(Word), (Word[]){__VA_ARGS__})

// NOLINTBEGIN(bugprone-reserved-identifier)
Word __cudaRegisterFatBinary(Word a) {
  SAY("binary", a);
  return __atomic_add_fetch(&handles, 0x1000, __ATOMIC_RELAXED);
}
void __cudaRegisterFatBinaryEnd(Word a) { SAY("end", a); }
void __cudaUnregisterFatBinary(Word a) { SAY("unregister", a); }
char __cudaInitModule(Word a) { return SAY("init", a), 1; }
void __cudaRegisterFunction(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i,
                            Word j) {
  SAY("function", a, b, c, d, e, f, g, h, i, j);
}
void __cudaRegisterVar(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h) {
  SAY("var", a, b, c, d, e, f, g, h);
}
void __cudaRegisterManagedVar(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h) {
  SAY("managed", a, b, c, d, e, f, g, h);
}
void __cudaRegisterHostVar(Word a, Word b, Word c, Word d) { SAY("host", a, b, c, d); }
void __cudaRegisterUnifiedTable(Word a, Word b, Word c, Word d, Word e) {
  SAY("table", a, b, c, d, e);
}
void __cudaRegisterTexture(Word a, Word b, Word c, Word d, Word e, Word f, Word g) {
  SAY("texture", a, b, c, d, e, f, g);
}
void __cudaRegisterSurface(Word a, Word b, Word c, Word d, Word e, Word f) {
  SAY("surface", a, b, c, d, e, f);
}
// NOLINTEND(bugprone-reserved-identifier)

int cudaDeviceSynchronize(void) { return 7; }
