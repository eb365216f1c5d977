#include "search/settings.hpp"

#include <atomic>

#include "os/files.hpp"
#include "os/process.hpp"
#include "parse/values.hpp"
#include "search/users.hpp"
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
  for (const os::Module& module : os::loaded_modules(arena)) {
    if (has_record_with(module, "library", name) || has_record_with(module, "name", name))
      return true;
  }
  return false;
}

View unknown_name_in(Arena& arena, const char* variable, StringList known, View keyword) {
  for (View rest = os::variable(arena, variable); !rest.empty();) {
    const View name = parse::next_word(rest);
    const bool is_known = name.empty() || starts_with(name, "+") || parse::means_on(name) ||
                          parse::means_off(name) || equals_ignoring_case(name, keyword) ||
                          parse::is_one_of(name, known) || is_name_of_loaded_shim(arena, name);
    if (!is_known) return name;
  }
  return {};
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

void check_names_in_variables(Arena& arena, StringList known) {
  const View required = unknown_name_in(arena, "CUDASHIM_REQUIRE", known, kDeviceKeyword);
  if (!required.empty()) {
    Text names;
    for (const Text name : known) names = arena.join(names, " ", name);
    log(arena, Level::off,
        arena.join("CUDASHIM_REQUIRE has the unknown word '", required,
                   "'. Stopping. Write device for a usable GPU, 1 for each library in use, +NAME "
                   "for a library of your own, or some of:",
                   names));
    os::stop();
  }
  static std::atomic<bool> has_warned;
  const View disabled = unknown_name_in(arena, "CUDASHIM_DISABLE", known, {});
  if (disabled.empty() || has_warned.exchange(true)) return;
  log(arena, Level::warn, arena.join("unknown library: ", disabled, " in CUDASHIM_DISABLE."));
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
