// The subfolders in which glibc's loader looks for builds that suit this CPU.
#include <dlfcn.h>
#include <sys/auxv.h>

#include "cpu_levels.hpp"
#include "os/files.hpp"
#include "os/linux/c_library.hpp"
#include "os/linux/descriptors.hpp"
#include "os/linux/loader_paths.hpp"
#include "os/loader.hpp"
#include "parse/values.hpp"

namespace cudashim::os {
namespace {

constexpr char kLevelsFolder[] = "glibc-hwcaps";
constexpr int kDeepestLegacyFolder = 3;

// Null before glibc 2.33, which has no levels either.
void* feature_query() {
  void* query = dlsym(RTLD_DEFAULT, cpu::kFeatureQuery);
  if (query == nullptr) dlerror();
  return query;
}

// Before glibc 2.37 any choice of these names, nested in this order, was tried too.
void add_legacy_subfolders(Arena& arena, Text folder, const List<Text>& names, std::size_t first,
                           List<Text>& folders) {
  for (std::size_t i = first; i < names.size(); ++i) {
    const Text subfolder = path_in(arena, folder, names[i]);
    if ((i > first && equals(names[i], names[i - 1])) || !exists(subfolder)) continue;
    add_legacy_subfolders(arena, subfolder, names, i + 1, folders);
    folders.add(arena, subfolder);
  }
}

List<Text> legacy_names(Arena& arena) {
  List<Text> names;
  if (!version_less(gnu_get_libc_version(), "2.37")) return names;
  names.add(arena, "tls");
  for (const Text name : cpu::legacy_folders(feature_query(), getauxval(AT_HWCAP))) {
    names.add(arena, name);
  }
  return names;
}

// Whether the file lies in a legacy subfolder for a CPU that this one is not.
bool is_for_another_cpu(Arena& arena, View file) {
  View folder = folder_of(file);
  for (int depth = 0; depth < kDeepestLegacyFolder; ++depth, folder = folder_of(folder)) {
    if (!parse::is_one_of(name_of(folder), cpu::kOptionalLegacyFolders)) continue;
    const List<Text> names = legacy_names(arena);
    bool suits = names.empty();
    for (const Text& name : names) suits = suits || equals(name, name_of(folder));
    if (!suits) return true;
  }
  return false;
}

}  // namespace

List<Text> with_cpu_subfolders(Arena& arena, Text folder, LegacyNames legacy) {
  List<Text> folders;
  if (legacy == LegacyNames::left_out || may_have_subfolders(folder)) {
    const Text levels = path_in(arena, folder, kLevelsFolder);
    for (const Text level : exists(levels) ? cpu::levels(feature_query()) : StringList()) {
      folders.add(arena, path_in(arena, levels, level));
    }
    if (legacy == LegacyNames::tried) {
      add_legacy_subfolders(arena, folder, legacy_names(arena), 0, folders);
    }
  }
  folders.add(arena, folder);
  return folders;
}

List<Text> in_order_for_cpu(Arena& arena, const List<Text>& files) {
  List<Text> with_level;
  List<Text> plain;
  for (const Text& file : files) {
    const bool has_level = equals(name_of(folder_of(folder_of(file))), kLevelsFolder);
    if (!is_for_another_cpu(arena, file)) (has_level ? with_level : plain).add(arena, file);
  }
  if (with_level.empty()) return plain;
  List<Text> ordered;
  for (const Text level : cpu::levels(feature_query())) {
    for (const Text& file : with_level) {
      if (equals(name_of(folder_of(file)), level)) ordered.add(arena, file);
    }
  }
  ordered.add_all(arena, plain);
  return ordered;
}

}  // namespace cudashim::os
