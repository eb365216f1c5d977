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

Text variable_for_name(Arena& arena, const char* name) {
  const Text variable = arena.join("CUDASHIM_", name, "_PATH");
  for (char* c = const_cast<char*>(variable.c_str()); *c != '\0'; ++c) {
    if (*c >= 'a' && *c <= 'z') *c = static_cast<char>(*c - 'a' + 'A');
  }
  return variable;
}

bool is_selected_by(Arena& arena, const char* variable, const Target& target) {
  const Text value = os::variable(arena, variable);
  return parse::selects(value, target.library) || parse::selects(value, target.name) ||
         (*target.whole != '\0' && parse::selects(value, target.whole));
}

// Such as one that a user generated for a library of their own.
bool is_name_of_loaded_shim(Arena& arena, View name) {
  for (View record : os::loaded_shim_records(arena)) {
    while (!record.empty()) {
      View value = take_until(record, " ");
      const View key = take_until(value, "=");
      if ((equals(key, "library") || equals(key, "name")) && equals_ignoring_case(value, name))
        return true;
    }
  }
  return false;
}

}  // namespace

Level log_level(Arena& arena) {
  const View value = parse::trimmed(os::variable(arena, "CUDASHIM_LOG"));
  if (parse::means_off(value)) return Level::off;
  return parse::means_on(value) || equals_ignoring_case(value, "debug") ? Level::debug
                                                                        : Level::warn;
}

void log(Arena& arena, Level level, View message) {
  if (level > log_level(arena)) return;
  const Text line = arena.join("cudashim: ", arena.printable(message), "\n");
  os::print(line.empty() ? Text("cudashim: out of memory\n") : line);
}

bool is_disabled(Arena& arena, const Target& target) {
  return is_selected_by(arena, "CUDASHIM_DISABLE", target);
}

bool is_required(Arena& arena, const Target& target) {
  if (target.is_optional) return is_named_as_required(arena, target.library);
  return is_selected_by(arena, "CUDASHIM_REQUIRE", target);
}

bool is_named_as_required(Arena& arena, View word) {
  for (View rest = os::variable(arena, "CUDASHIM_REQUIRE"); !rest.empty();) {
    if (equals_ignoring_case(parse::next_name(rest), word)) return true;
  }
  return false;
}

void warn_about_unknown_names(Arena& arena, StringList known) {
  static constexpr auto kSwitches = string_array("CUDASHIM_DISABLE", "CUDASHIM_REQUIRE");
  Text unknown;
  for (const Text variable : kSwitches) {
    for (View rest = os::variable(arena, variable.c_str()); !rest.empty();) {
      const View name = parse::next_name(rest);
      if (name.empty() || parse::means_on(name) || parse::means_off(name)) continue;
      if (ends_with(variable, "REQUIRE") && equals_ignoring_case(name, kDeviceKeyword)) continue;
      if (parse::is_one_of(name, known) || is_name_of_loaded_shim(arena, name)) continue;
      unknown = arena.join(unknown, unknown.empty() ? "" : ", ", name, " in ", variable);
    }
  }
  if (unknown.empty() || !os::is_first_to_mark(arena, "cudashim-warned-of-names")) return;
  log(arena, Level::warn,
      arena.join("unknown library: ", unknown, ". No shipped or loaded shim has such a name."));
}

Text pin_variable(Arena& arena, const Target& target) {
  const Text own = variable_for_name(arena, target.name);
  if (!os::variable(arena, own.c_str()).empty()) return own;
  return variable_for_name(arena, *target.whole != '\0' ? target.whole : target.library);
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
