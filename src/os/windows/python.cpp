#include "os/python.hpp"

#include "os/files.hpp"
#include "os/windows/modules.hpp"
#include "os/windows/wide.hpp"

namespace cudashim::os {

// python312.dll. python3.dll only forwards to it.
bool is_python_library(const Module& module) {
  return module.soname.size() > 7 && equals_ignoring_case(slice(module.soname, 0, 7), "python3") &&
         is_digit(module.soname[7]);
}

void* python_symbol(const char* /*name*/) { return nullptr; }

// A virtual environment's python.exe starts the installation's, and stays in its command line.
Text python_as_started(Arena& arena) {
  View line = narrow(arena, GetCommandLineW());
  const bool is_quoted = starts_with(line, "\"");
  line = slice(line, is_quoted ? 1 : 0);
  const View first = take_until(line, is_quoted ? "\"" : " \t");
  const Text path = is_absolute(first) ? arena.join(first) : path_of(arena, nullptr);
  return starts_with(name_of(path), "python") ? path : Text();
}

void add_python_sites(Arena& arena, View prefix, List<Text>& sites) {
  sites.add(arena, path_in(arena, prefix, "Lib/site-packages"));
}

}  // namespace cudashim::os
