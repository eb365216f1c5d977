// Where the running loader looks for a module's needs. It is asked about the program alone: to ask
// about a library takes its handle, and dlopen would run its constructors before their turn.
#include <dlfcn.h>
#include <sys/auxv.h>

#include "cpu.hpp"
#include "os/files.hpp"
#include "os/loader.hpp"
#include "os/process.hpp"
#include "parse/values.hpp"
#include "system.hpp"

namespace cudashim::os {
namespace {

constexpr auto kUsualDefaults =
    string_array("/lib/" CUDASHIM_CPU "-linux-gnu", "/usr/lib/" CUDASHIM_CPU "-linux-gnu", "/lib64",
                 "/usr/lib64", "/lib", "/usr/lib");

// The value that the loader saw. It reads its variables once.
View variable_at_start(Arena& arena, const char* name) {
  View settings = is_privileged() ? View() : read_file(arena, "/proc/self/environ");
  if (settings.empty()) return variable(arena, name);
  while (!settings.empty()) {
    View setting = take_until(settings, View("\0", 1));
    if (equals(take_until(setting, "="), name)) return setting;
  }
  return {};
}

// The program's RPATH, the library path as it was at the start, its RUNPATH and the defaults.
List<Text> ask_about_program(Arena& arena) {
  List<Text> folders;
  void* program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo sizes = {};
  if (program == nullptr || dlinfo(program, RTLD_DI_SERINFOSIZE, &sizes) != 0) return folders;
  auto* answer = static_cast<Dl_serinfo*>(arena.allocate(sizes.dls_size + sizeof sizes));
  if (answer == nullptr) return folders;
  *answer = sizes;
  if (dlinfo(program, RTLD_DI_SERINFO, answer) != 0) return folders;
  const Dl_serpath* entries = answer->dls_serpath;
  for (unsigned i = 0; i < answer->dls_cnt; ++i) folders.add(arena, entries[i].dls_name);
  return folders;
}

// The loader does not say where its defaults begin. They are the usual folders at the end, each
// once, back to the one that comes first on a distribution.
std::size_t start_of_defaults(Arena& arena, const List<Text>& folders) {
  StringSet passed;
  std::size_t start = folders.size();
  while (start > 0 && parse::is_one_of(folders[start - 1], kUsualDefaults) &&
         passed.insert(arena, folders[start - 1])) {
    const Text folder = folders[--start];
    if (equals(folder, "/lib64") || equals(folder, "/lib/" CUDASHIM_CPU "-linux-gnu")) break;
  }
  return start;
}

// The loader also says "." for an empty entry, which a script leaves by mistake, and which we never
// take for the current directory.
bool names_current_directory(Arena& arena, const List<Module>& modules) {
  Text lists = arena.join(":", variable_at_start(arena, kLibraryPathVariable), ":");
  for (const Module& module : modules) {
    lists = arena.join(lists, module.rpath, module.runpath, ":");
  }
  const bool loader_is_the_program = getauxval(AT_BASE) == 0;  // It may have --library-path.
  return contains(lists, ":.:") || contains(lists, ":./:") || loader_is_the_program;
}

// Empties the entries that come from the program's own run path, which leaves the library path.
void remove_own_entries(Arena& arena, const Module& program, const List<Text>& folders) {
  StringSet own;
  StringSet removed;
  const Text run_path = arena.join(program.rpath, program.runpath);
  for (const Text& folder : run_path_folders(arena, run_path, program)) {
    own.insert(arena, parse::without_trailing_slashes(folder));
  }
  for (std::size_t i = 0; i < folders.size(); ++i) {
    Text& folder = folders[program.runpath.empty() ? i : folders.size() - 1 - i];
    if (own.has(folder) && removed.insert(arena, folder)) folder = {};
  }
}

// The module that brought this one in. The loader takes the program for that of an opened one.
const Module& parent_of(const List<Module>& modules, const Module& module) {
  for (const Module* earlier = modules.begin(); earlier != &module; ++earlier) {
    for (const Text& name : earlier->needs) {
      if (answers_to(module, name) || equals(name_of(module.path), name)) return *earlier;
    }
  }
  return modules[0];
}

// A library inherits the RPATHs of those that brought it in, unless it has a RUNPATH.
List<Text> run_path_of_library(Arena& arena, const List<Module>& modules, const Module& library,
                               const List<Text>& programs_path) {
  List<Text> folders;
  for (const Module* owner = &library; library.runpath.empty();
       owner = &parent_of(modules, *owner)) {
    folders.add_all(arena, run_path_folders(arena, owner->rpath, *owner));
    if (owner->is_program) break;
  }
  remove_own_entries(arena, modules[0], programs_path);
  folders.add_all(arena, programs_path);
  folders.add_all(arena, run_path_folders(arena, library.runpath, library));
  return folders;
}

}  // namespace

LoaderPath search_path_of(Arena& arena, const List<Module>& modules, const Module& module) {
  const List<Text> answer = ask_about_program(arena);
  if (answer.empty() || modules.empty()) return {};
  LoaderPath path = {.is_known = true};
  List<Text> folders;
  const std::size_t defaults = start_of_defaults(arena, answer);
  for (std::size_t i = 0; i < answer.size(); ++i) {
    (i < defaults ? folders : path.defaults).add(arena, answer[i]);
  }
  if (!module.is_program) folders = run_path_of_library(arena, modules, module, folders);
  for (Text folder : folders) {
    if (folder.empty()) continue;
    if (!is_absolute(folder)) {
      path.has_relative_entry = true;
      if (is_privileged() || (equals(folder, ".") && !names_current_directory(arena, modules)))
        continue;
      // It meant a folder under the directory in which the process started, which only PWD tells.
      const View start = variable_at_start(arena, "PWD");
      folder = is_absolute(start) ? path_in(arena, start, folder) : absolute(arena, folder);
    }
    path.run_path.add(arena, folder);
  }
  return path;
}

}  // namespace cudashim::os
