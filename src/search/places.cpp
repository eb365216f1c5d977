#include "search/places.hpp"

#include <initializer_list>

#include "os/files.hpp"
#include "os/machine.hpp"

namespace cudashim {
namespace {

// Wheels keep a library in <vendor>/lib, <vendor>/<name>/lib or <vendor>/<name>/bin/x86_64.
constexpr int kDeepestWheelFolder = 4;

}  // namespace

View site_of_wheel(const Target& target, View folder) {
  for (int depth = 1; depth < kDeepestWheelFolder; ++depth) {
    folder = folder_of(folder);
    for (View wheel_folder : target.wheel_folders) {
      if (equals(name_of(folder), take_until(wheel_folder, "/"))) return folder_of(folder);
    }
  }
  return {};
}

void add_places(Arena& arena, Places& places, Place::Kind kind, const List<Text>& paths) {
  for (const Text& path : paths) places.add(arena, {kind, path});
}

void add_places_in_root(Arena& arena, Places& places, const Target& target, const Place& root) {
  using Kind = Place::Kind;
  const os::Entry entry = os::status(root.path);
  if (entry == os::Entry::missing) {
    const bool is_named = root.kind == Kind::named_root;
    places.add(arena,
               {is_named ? Kind::missing_named_root : Kind::missing_standard_root, root.path});
  } else if (entry != os::Entry::folder) {
    places.add(arena, {Kind::file, root.path});
  } else {
    places.add(arena, {Kind::folder, root.path});
    for (const StringList folders : {target.root_folders, os::toolkit_targets()}) {
      for (const Text folder : folders) {
        places.add(arena, {Kind::folder, os::path_in(arena, root.path, folder)});
      }
    }
  }
}

Places other_majors_in(Arena& arena, const Target& target, View folder) {
  Places places;
  for (const Text name : target.other_sonames) {
    add_places(arena, places, Place::Kind::other_major, files_named(arena, folder, name));
  }
  return places;
}

List<Text> files_named(Arena& arena, View folder, View name) {
  if (ends_with(name, "*")) return os::newest_first(arena, folder, slice(name, 0, name.size() - 1));
  List<Text> files;
  const Text path = os::path_in(arena, folder, name);
  if (os::exists(path)) files.add(arena, path);
  return files;
}

Places places_of_pattern(Arena& arena, const Target& target, View pattern) {
  List<Text> paths;
  paths.add(arena, os::top_of_standard_places(arena));
  while (!pattern.empty()) {
    const View part = take_until(pattern, "/");
    if (part.empty()) continue;
    List<Text> longer;
    for (const Text& path : paths) {
      for (View choices = part; !choices.empty();) {
        const View choice = take_until(choices, "|");
        if (ends_with(choice, "*")) {
          longer.add_all(arena, files_named(arena, path, choice));
        } else {
          longer.add(arena, equals(choice, ".") ? path : os::path_in(arena, path, choice));
        }
      }
    }
    paths = longer;
  }
  Places places;
  add_places(arena, places, target.is_driver ? Place::Kind::folder : Place::Kind::standard_root,
             paths);
  return places;
}

// The HPC SDK has <release>/cuda/<version>, or just <release>/cuda, beside the other parts.
List<Text> sibling_roots(Arena& arena, const Target& target, View root) {
  const bool has_version = equals(name_of(folder_of(root)), "cuda");
  const View part = has_version ? folder_of(root) : root;
  const View release = folder_of(part);
  List<Text> roots;
  if (!equals(name_of(part), "cuda") || name_of(release).empty() ||
      !is_digit(name_of(release)[0])) {
    return roots;
  }
  for (View rest : target.sibling_roots) {
    Text path = os::path_in(arena, release, take_until(rest, "/"));
    if (has_version) path = os::path_in(arena, path, name_of(root));
    roots.add(arena, rest.empty() ? path : os::path_in(arena, path, rest));
  }
  return roots;
}

List<Text> installation_folders(Arena& arena, const Target& owner, View path,
                                const Target& companion) {
  List<Text> folders;
  folders.add(arena, arena.join(folder_of(path)));
  View site = site_of_wheel(owner, folder_of(path));
  if (site.empty()) site = site_of_wheel(companion, folder_of(path));
  if (site.empty()) return folders;
  for (const Text folder : companion.wheel_folders)
    folders.add(arena, os::path_in(arena, site, folder));
  return folders;
}

}  // namespace cudashim
