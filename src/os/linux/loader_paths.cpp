// Where glibc's loader would look for a name, in the cases in which it cannot be asked.
#include "os/linux/loader_paths.hpp"

#include <sys/auxv.h>

#include "cpu.hpp"
#include "os/files.hpp"
#include "os/linux/modules.hpp"
#include "os/linux/parse/loader_cache.hpp"
#include "os/loader.hpp"
#include "os/process.hpp"
#include "system.hpp"

namespace cudashim::os {
namespace {

bool continues_a_name(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Removes $NAME or ${NAME} from the start of `rest`, which follows a dollar sign.
bool take_token(View& rest, View name) {
  const bool braced = starts_with(rest, "{");
  const View inside = slice(rest, braced ? 1 : 0);
  if (!starts_with(inside, name)) return false;
  const View after = slice(inside, name.size());
  if (braced ? !starts_with(after, "}") : !after.empty() && continues_a_name(after[0]))
    return false;
  rest = slice(after, braced ? 1 : 0);
  return true;
}

View origin_of(Arena& arena, const Module& module) {
  if (module.is_program) {
    const Text program = read_link(arena, "/proc/self/exe");
    // Started as `ld.so program`, the kernel's idea of the program is the loader.
    if (!program.empty() && getauxval(AT_BASE) != 0) return folder_of(program);
    return folder_of(true_path(arena, module));
  }
  // A relative name was relative to a directory that the program may have left since.
  return folder_of(starts_with(module.path, "/") ? module.path : true_path(arena, module));
}

// Empty if the entry cannot be filled in.
Text expanded(Arena& arena, View entry, const Module& owner, View& origin, View lib) {
  if (entry.size() > kLongestPath) return arena.join(entry);
  Text folder;
  while (contains(entry, "$") && folder.size() <= kLongestPath) {
    const View before = take_until(entry, "$");
    View value = "$";
    if (take_token(entry, "ORIGIN")) {
      if (origin.empty() && !is_privileged()) origin = origin_of(arena, owner);
      if (origin.empty()) return {};
      value = origin;
    } else if (take_token(entry, "LIB")) {
      value = lib;
    } else if (take_token(entry, "PLATFORM")) {
      value = CUDASHIM_CPU;
    }
    folder = arena.join(folder, before, value);
  }
  return arena.join(folder, entry);
}

}  // namespace

View variable_at_start(Arena& arena, const char* name) {
  View settings = is_privileged() ? View() : read_file(arena, "/proc/self/environ");
  if (settings.empty()) return variable(arena, name);
  while (!settings.empty()) {
    View setting = take_until(settings, View("\0", 1));
    if (equals(take_until(setting, "="), name)) return setting;
  }
  return {};
}

List<Text> run_path_folders(Arena& arena, View list, const Module& owner) {
  List<Text> folders;
  View origin;
  while (!list.empty()) {
    const View entry = take_until(list, ":;");
    const Text folder = expanded(arena, entry, owner, origin, "lib64");
    if (folder.empty()) continue;
    folders.add(arena, folder);
    if (!contains(entry, "LIB")) continue;
    // What $LIB means was fixed when glibc was built, and differs between distributions.
    folders.add(arena, expanded(arena, entry, owner, origin, "lib/" CUDASHIM_CPU "-linux-gnu"));
    folders.add(arena, expanded(arena, entry, owner, origin, "lib"));
  }
  return folders;
}

// glibc has no call that adds to it.
Text added_to_run_path(Arena& /*arena*/) { return {}; }

List<Text> usual_default_folders(Arena& arena) {
  static constexpr auto kFolders =
      string_array("/lib/" CUDASHIM_CPU "-linux-gnu", "/usr/lib/" CUDASHIM_CPU "-linux-gnu",
                   "/lib64", "/usr/lib64", "/lib", "/usr/lib");
  List<Text> folders;
  for (const Text folder : kFolders) folders.add(arena, folder);
  return folders;
}

List<Text> cached_files(Arena& arena, View prefix) {
  List<Text> files;
  const MappedFile file(arena, "/etc/ld.so.cache");
  const parse::LoaderCache cache(file.bytes());
  View name;
  for (std::size_t position = 0;;) {
    const View path = cache.next(prefix, position, name);
    if (path.empty()) return in_order_for_cpu(arena, files);
    if (starts_with(path, "/")) files.add(arena, path_in(arena, folder_of(path), name));
  }
}

NameLookup::NameLookup(Arena& arena, const Module& opener) : arena_(arena) {
  Module program;
  program.is_program = true;
  folders_ = run_path_folders(arena, variable_at_start(arena, kLibraryPathVariable), program);
  for (const Text& own :
       run_path_folders(arena, arena.join(opener.rpath, opener.runpath), opener)) {
    folders_.add(arena, own);
  }
}

Text NameLookup::file_for(View name) const {
  const Text path = first_in(arena_, folders_, name);
  if (!path.empty()) return path;
  for (const Text& cached : cached_files(arena_, name)) {
    if (equals(name_of(cached), name)) return cached;
  }
  return first_in(arena_, usual_default_folders(arena_), name);
}

}  // namespace cudashim::os
