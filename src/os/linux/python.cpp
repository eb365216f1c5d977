#include "os/python.hpp"

#include <dlfcn.h>

#include <initializer_list>

#include "os/files.hpp"
#include "os/linux/modules.hpp"

// Tells at no cost that there is no Python. A dlsym that fails would slow down every start.
extern "C" __attribute__((weak)) int Py_IsInitialized();

namespace cudashim::os {

bool is_python_library(const Module& module) {
  return starts_with(module.soname, "libpython3") || starts_with(name_of(module.path), "libpypy3");
}

void* python_symbol(const char* name) {
  if (Py_IsInitialized == nullptr) return nullptr;
  void* address = dlsym(RTLD_DEFAULT, name);
  if (address == nullptr) dlerror();
  return address;
}

Text python_as_started(Arena& arena) {
  // For a script, exec was given the script, and the first argument is from its #! line.
  const Text first_argument = arena.join(terminated(read_file(arena, "/proc/self/cmdline")));
  for (const Text path : {program_as_started(), first_argument}) {
    if (starts_with(name_of(path), "python") || starts_with(name_of(path), "pypy")) return path;
  }
  return {};
}

void add_python_sites(Arena& arena, View prefix, List<Text>& sites) {
  for (const Text& home : newest_first(arena, path_in(arena, prefix, "lib"), "py")) {
    sites.add(arena, path_in(arena, home, "site-packages"));
  }
}

}  // namespace cudashim::os
