#include "os/python.hpp"

#include <dlfcn.h>

#include <cerrno>
#include <initializer_list>

#include "os/files.hpp"
#include "os/linux/modules.hpp"
#include "os/process.hpp"
#include "parse/utf8.hpp"

namespace cudashim::os {

bool is_python_library(const Module& module) {
  return starts_with(module.soname, "libpython3.") && !equals(module.soname, "libpython3.so");
}

void* python_symbol(void* library, const char* name) {
  void* address = dlsym(library != nullptr ? library : RTLD_DEFAULT, name);
  if (address == nullptr) dlerror();
  return address;
}

// Python's paths are code points, with bytes that were no UTF-8 as U+DC80 to U+DCFF.
Text python_path(Arena& arena, const wchar_t* wide) {
  std::size_t length = 0;
  while (wide != nullptr && wide[length] != 0) ++length;
  auto* text = static_cast<char*>(arena.allocate(4 * length + 1));
  if (text == nullptr) return {};
  char* next = text;
  for (std::size_t i = 0; i < length; ++i) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): wchar_t is as wide as the result
    const auto point = static_cast<std::uint32_t>(wide[i]);
    if (point - 0xdc80 < 0x80) {
      *next++ = static_cast<char>(point);
    } else {
      next = parse::put_utf8(next, point);
    }
  }
  *next = '\0';
  return {text, static_cast<std::size_t>(next - text)};
}

Text program_file(Arena& arena) { return read_link(arena, "/proc/self/exe"); }

Text python_as_started(Arena& /*arena*/) {
  // For a script, exec was given the script, and the first argument is from its #! line.
  for (const Text path : {program_as_started(), Text(program_invocation_name)}) {
    if (starts_with(name_of(path), "python") || starts_with(name_of(path), "pypy")) return path;
  }
  return {};
}

View command_line(Arena& arena) { return read_file(arena, "/proc/self/cmdline"); }

View python_prefix_of(View file) { return folder_of(folder_of(file)); }

void add_python_sites(Arena& arena, View prefix, View name, List<Text>& sites) {
  if (!is_absolute(prefix)) return;
  if (equals(prefix, "/usr")) {  // Debian's and Fedora's system Python
    sites.add(arena, arena.join("/usr/local/lib/", name, "/dist-packages"));
    add_python_sites(arena, "/usr/local", name, sites);
    sites.add(arena, "/usr/lib/python3/dist-packages");
  }
  sites.add(arena, arena.join(prefix, "/lib/", name, "/site-packages"));
  const Text wide = arena.join(prefix, "/lib64/", name, "/site-packages");
  if (exists(wide)) sites.add(arena, wide);
}

void add_user_sites(Arena& arena, View name, List<Text>& sites) {
  Text base = variable(arena, "PYTHONUSERBASE");
  if (base.empty()) base = arena.join(variable(arena, "HOME"), "/.local");
  add_python_sites(arena, base, name, sites);
}

}  // namespace cudashim::os
