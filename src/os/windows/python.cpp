#include "os/python.hpp"

#include "os/files.hpp"
#include "os/process.hpp"
#include "os/windows/modules.hpp"
#include "os/windows/wide.hpp"

namespace cudashim::os {

// python312.dll. python3.dll only forwards to it.
bool is_python_library(const Module& module) {
  return module.soname.size() > 7 && equals_ignoring_case(slice(module.soname, 0, 7), "python3") &&
         is_digit(module.soname[7]);
}

void* python_symbol(void* library, const char* name) {
  HMODULE module = library != nullptr ? static_cast<HMODULE>(library) : GetModuleHandleW(nullptr);
  return reinterpret_cast<void*>(GetProcAddress(module, name));
}

Text python_path(Arena& arena, const wchar_t* wide) { return narrow(arena, wide); }

Text program_file(Arena& arena) { return path_of(arena, nullptr); }

// A virtual environment's python.exe starts the installation's, and stays in its command line.
Text python_as_started(Arena& arena) {
  View line = narrow(arena, GetCommandLineW());
  const bool is_quoted = starts_with(line, "\"");
  line = slice(line, is_quoted ? 1 : 0);
  const View first = take_until(line, is_quoted ? "\"" : " \t");
  return is_absolute(first) && starts_with(name_of(first), "python") ? arena.join(first) : Text();
}

View command_line(Arena& /*arena*/) { return {}; }

View python_prefix_of(View file) { return folder_of(file); }

void add_python_sites(Arena& arena, View prefix, View /*name*/, List<Text>& sites) {
  if (is_absolute(prefix)) sites.add(arena, path_in(arena, prefix, "Lib/site-packages"));
}

void add_user_sites(Arena& arena, View name, List<Text>& sites) {
  Text base = variable(arena, "PYTHONUSERBASE");
  if (base.empty()) base = path_in(arena, variable(arena, "APPDATA"), "Python");
  View version = slice(name, sizeof "python" - 1);
  const View major = take_until(version, ".");
  const Text site = path_in(arena, base, arena.join("Python", major, version, "/site-packages"));
  if (is_absolute(site)) sites.add(arena, site);
}

}  // namespace cudashim::os
