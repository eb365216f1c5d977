// Asking the running loader where it looks. Its answer has $ORIGIN, $LIB and $PLATFORM filled in,
// the RPATHs that a module inherits, and the library path as it was at the start.
#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include "cpu.hpp"
#include "os/files.hpp"
#include "os/linux/loader_paths.hpp"
#include "os/linux/modules.hpp"
#include "os/loader.hpp"
#include "os/process.hpp"
#include "system.hpp"

namespace cudashim::os {
namespace {

struct Question {
  Arena& arena;
  const Module& module;
  link_map* any_entry;
  const Dl_serinfo* answer = nullptr;
};

// The loader's own lock guards the list, which no sanitizer can see.
__attribute__((no_sanitize("thread"), noinline)) link_map* entry_of(const Module& module,
                                                                    link_map* entry) {
  while (entry->l_prev != nullptr) entry = entry->l_prev;
  for (; entry != nullptr; entry = entry->l_next) {
    const auto inside = reinterpret_cast<std::uintptr_t>(entry->l_ld);
    if (inside >= module.address && inside < module.end) break;
  }
  return entry;
}

// A callback of dl_iterate_phdr, during which no module can be unloaded. Holding the module open
// instead would run its constructors, if their turn has not yet come.
int ask_under_lock(dl_phdr_info* /*info*/, std::size_t /*size*/, void* context) {
  Question& question = *static_cast<Question*>(context);
  link_map* entry = entry_of(question.module, question.any_entry);
  Dl_serinfo sizes = {};
  if (entry == nullptr || dlinfo(entry, RTLD_DI_SERINFOSIZE, &sizes) != 0) return 1;
  auto* answer = static_cast<Dl_serinfo*>(question.arena.allocate(sizes.dls_size + sizeof sizes));
  if (answer == nullptr) return 1;
  *answer = sizes;
  if (dlinfo(entry, RTLD_DI_SERINFO, answer) == 0) question.answer = answer;
  return 1;
}

// Empty if the loader does not tell.
List<Text> ask_loader(Arena& arena, const Module& module) {
  Question question = {arena, module, nullptr};
  Dl_info unused;
  if (dladdr1(reinterpret_cast<void*>(&ask_under_lock), &unused,
              reinterpret_cast<void**>(&question.any_entry), RTLD_DL_LINKMAP) != 0) {
    dl_iterate_phdr(ask_under_lock, &question);
  }
  List<Text> folders;
  if (question.answer == nullptr) return folders;
  const Dl_serpath* entries = question.answer->dls_serpath;
  for (unsigned i = 0; i < question.answer->dls_cnt; ++i) folders.add(arena, entries[i].dls_name);
  return folders;
}

// The loader does not say where its defaults begin. They are the usual folders at the end, each
// once, back to the one that comes first on a distribution.
std::size_t start_of_defaults(Arena& arena, const List<Text>& folders) {
  StringSet usual;
  for (const Text& folder : usual_default_folders(arena)) usual.insert(arena, folder);
  StringSet passed;
  std::size_t start = folders.size();
  while (start > 0 && usual.has(folders[start - 1]) && passed.insert(arena, folders[start - 1])) {
    const Text folder = folders[--start];
    if (equals(folder, "/lib64") || equals(folder, "/lib/" CUDASHIM_CPU "-linux-gnu")) break;
  }
  return start;
}

// The loader also says "." for an empty entry, which a script leaves by mistake, and which we never
// take for the current directory.
bool names_current_directory(Arena& arena) {
  Text lists = arena.join(":", variable_at_start(arena, kLibraryPathVariable), ":");
  for (const Module& module : loaded_modules(arena, {}, {})) {
    lists = arena.join(lists, module.rpath, module.runpath, ":");
  }
  const bool loader_is_the_program = getauxval(AT_BASE) == 0;  // It may have --library-path.
  return contains(lists, ":.:") || contains(lists, ":./:") || loader_is_the_program;
}

// A relative folder meant the one under the directory in which the process started, and only PWD
// tells where that was.
void add_relative(Arena& arena, List<Text>& folders, Text folder) {
  if (is_privileged() || (equals(folder, ".") && !names_current_directory(arena))) return;
  const View start = variable_at_start(arena, "PWD");
  folders.add(arena, is_absolute(start) ? path_in(arena, start, folder) : absolute(arena, folder));
}

}  // namespace

LoaderPath search_path_of(Arena& arena, const Module& module) {
  const List<Text> folders = ask_loader(arena, module);
  if (folders.empty()) return {false, {}, usual_default_folders(arena)};
  LoaderPath path = {true, {}, {}};
  const std::size_t defaults = start_of_defaults(arena, folders);
  for (std::size_t i = 0; i < folders.size(); ++i) {
    if (is_absolute(folders[i])) {
      (i < defaults ? path.run_path : path.defaults).add(arena, folders[i]);
    } else {
      add_relative(arena, path.run_path, folders[i]);
    }
  }
  return path;
}

}  // namespace cudashim::os
