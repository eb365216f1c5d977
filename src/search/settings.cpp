#include "search/settings.hpp"

#include "os/files.hpp"
#include "os/process.hpp"
#include "parse/values.hpp"
#include "system.hpp"

namespace cudashim {
namespace {

Text typed_path(Arena& arena, View entry) {
  entry = parse::without_trailing_slashes(entry);
  const bool is_home = starts_with(entry, "~") && (entry.size() == 1 || is_separator(entry[1]));
  if (!is_home) return os::native_path(arena, entry);
  const Text home = os::variable(arena, os::kHomeVariable);
  return home.empty() ? Text() : os::native_path(arena, arena.join(home, slice(entry, 1)));
}

}  // namespace

Level log_level(Arena& arena) {
  const View value = parse::trimmed(os::variable(arena, "CUDASHIM_LOG"));
  if (parse::is_one_of(value, "off 0 false no none")) return Level::off;
  return parse::is_one_of(value, "debug 1 true yes on all") ? Level::debug : Level::warn;
}

void log(Arena& arena, Level level, View message) {
  if (level > log_level(arena)) return;
  const Text line = arena.join("cudashim: ", arena.printable(message), "\n");
  os::print(line.empty() ? Text("cudashim: out of memory\n") : line);
}

bool is_disabled(Arena& arena, const Target& target) {
  return parse::selects(os::variable(arena, "CUDASHIM_DISABLE"), target.name);
}

bool is_required(Arena& arena, const Target& target) {
  return parse::selects(os::variable(arena, "CUDASHIM_REQUIRE"), target.name);
}

Text pin_variable(Arena& arena, const Target& target) {
  const Text name = arena.join("CUDASHIM_", target.name, "_PATH");
  for (char* c = const_cast<char*>(name.c_str()); *c != '\0'; ++c) {
    if (*c >= 'a' && *c <= 'z') *c = static_cast<char>(*c - 'a' + 'A');
  }
  return name;
}

List<Text> typed_paths(Arena& arena, View value) {
  List<Text> paths;
  while (!value.empty()) {
    View entry = parse::next_entry(value, os::kListSeparators);
    // A comma may be part of a name, and separates only where no such name exists.
    const bool is_list = contains(entry, ",") && !os::exists(typed_path(arena, entry));
    while (!entry.empty()) {
      const Text path = typed_path(arena, parse::next_entry(entry, is_list ? "," : "\n"));
      if (!path.empty()) paths.add(arena, path);
    }
  }
  return paths;
}

}  // namespace cudashim
