#include "search/pins.hpp"

#include "os/files.hpp"
#include "os/process.hpp"
#include "search/judging.hpp"
#include "search/places.hpp"
#include "search/settings.hpp"

namespace cudashim {
namespace {

// Whether the place is the file `path`, or a folder that has it under one of the library's names.
bool holds_file(Arena& arena, const Target& target, const Place& place, Text path) {
  if (place.kind != Place::Kind::folder) return os::is_same_file(place.path, path);
  List<Text> files = files_named(arena, place.path, target.soname);
  for (const Text alias : target.aliases)
    files.add_all(arena, files_named(arena, place.path, alias));
  for (const Text& file : files) {
    if (os::is_same_file(file, path)) return true;
  }
  return false;
}

bool is_pinned(Arena& arena, const Target& target, const List<Text>& pins, Text path) {
  Places places;
  for (const Text& pin : pins)
    add_places_in_root(arena, places, target, {Place::Kind::named_root, pin});
  for (const Place& place : places) {
    if (holds_file(arena, target, place, path)) return true;
  }
  return false;
}

}  // namespace

Pins read_pins(Arena& arena, const Target& target, const List<os::Module>& modules) {
  const Text variable = pin_variable(arena, target);
  const List<Text> paths = typed_paths(arena, os::variable(arena, variable.c_str()));
  for (Text& path : paths) {  // The file of a whole library also names the folder of its parts.
    const bool is_file = *target.whole != '\0' && os::status(path) == os::Entry::file;
    if (is_file) path = arena.join(folder_of(os::absolute(arena, path)));
  }
  List<Text> warnings;
  for (const os::Module& module : modules) {
    if (paths.empty() || !is_real(module, target)) continue;
    const Text loaded = os::true_path(arena, module);
    if (is_pinned(arena, target, paths, loaded)) continue;
    // Two drivers in one process would each take the device for their own.
    const bool loaded_wins = target.is_driver;
    warnings.add(arena, arena.join(variable, " is set, but ", loaded, " is already loaded; ",
                                   loaded_wins ? "that copy is used." : "now both are."));
    if (loaded_wins) return {{}, warnings};
  }
  return {paths, warnings};
}

}  // namespace cudashim
