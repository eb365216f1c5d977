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

// A virtual environment's python.exe starts the installation's, so only Python knows. This function
// of its stable ABI needs no lock.
Text python_as_started(Arena& arena) {
  for (const Module& module : loaded_modules(arena)) {
    if (!is_python_library(module)) continue;
    const auto ask = reinterpret_cast<const wchar_t* (*)()>(reinterpret_cast<void*>(
        GetProcAddress(reinterpret_cast<HMODULE>(module.address), "Py_GetProgramFullPath")));
    const Text path = ask != nullptr && ask() != nullptr ? narrow(arena, ask()) : Text();
    if (starts_with(name_of(path), "python")) return path;
  }
  return {};
}

void add_python_sites(Arena& arena, View prefix, List<Text>& sites) {
  sites.add(arena, path_in(arena, prefix, "Lib/site-packages"));
}

}  // namespace cudashim::os
