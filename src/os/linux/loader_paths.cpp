// What the loader's run paths and its cache hold.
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

// It was fixed when glibc was built, as was the folder of the C library itself.
View meaning_of_lib() {
  const View folder = folder_of(holder_of(reinterpret_cast<const void*>(&getauxval)).name);
  return ends_with(folder, "-linux-gnu") ? "lib/" CUDASHIM_CPU "-linux-gnu" : name_of(folder);
}

// Empty if the entry cannot be filled in.
Text expanded(Arena& arena, View entry, const Module& owner, View& origin) {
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
      value = meaning_of_lib();
    } else if (take_token(entry, "PLATFORM")) {
      value = CUDASHIM_CPU;
    }
    folder = arena.join(folder, before, value);
  }
  return arena.join(folder, entry);
}

void add_cached_files(Arena& arena, View top, View prefix, List<Text>& files) {
  const MappedFile file(arena, path_in(arena, top, "etc/ld.so.cache"));
  const parse::LoaderCache cache(file.bytes());
  View name;
  for (std::size_t position = 0;;) {
    const View path = cache.next(prefix, position, name);
    if (path.empty()) return;
    if (starts_with(path, "/")) files.add(arena, path_in(arena, folder_of(path), name));
  }
}

}  // namespace

List<Text> run_path_folders(Arena& arena, View list, const Module& owner) {
  List<Text> folders;
  View origin;
  while (!list.empty()) {
    const Text folder = expanded(arena, take_until(list, ":;"), owner, origin);
    if (!folder.empty()) folders.add(arena, folder);
  }
  return folders;
}

// glibc has no call that adds to it.
Text added_to_run_path(Arena& /*arena*/) { return {}; }

List<Text> cached_files(Arena& arena, View prefix) {
  List<Text> files;
  // A loader that is installed under a prefix, as Gentoo's or Homebrew's, has its cache there.
  const View top =
      folder_of(folder_of(holder_of(reinterpret_cast<void*>(getauxval(AT_BASE))).name));
  if (top.size() > 1) add_cached_files(arena, top, prefix, files);
  add_cached_files(arena, "/", prefix, files);
  return files;
}

Text file_for_name(Arena& arena, const Module& opener, View name) {
  Module with_runpath = opener;
  with_runpath.runpath = arena.join(opener.rpath, opener.runpath, ":");
  const LoaderPath path = search_path_of(arena, loaded_modules(arena), with_runpath);
  const Text file = first_in(arena, path.run_path, name);
  return file.empty() ? file_in_system(arena, path, name) : file;
}

}  // namespace cudashim::os
