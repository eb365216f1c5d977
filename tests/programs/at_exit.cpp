// Calls use() in run(), and again at each moment of the process's end.
#include <cstdio>
#include <cstdlib>

extern "C" void use(const char* moment);

namespace {

void use_at(const char* moment) {
  std::printf("%s\n", moment);
  use(moment);
  std::fflush(stdout);
}

struct Global {
  ~Global() { use_at("global"); }
} global;

// In an opened module that is linked directly, this runs after the library's own globals are gone.
__attribute__((destructor)) void marked_destructor() {
  if (std::getenv("SKIP_MARKED") == nullptr) use_at("marked");
}

}  // namespace

extern "C" int run() {
  std::atexit([] { use_at("atexit"); });
  use_at("run");
  return 0;
}

#ifdef PROGRAM
int main() { return run(); }
#endif
