#include "search/users.hpp"

#include "os/sonames.hpp"

namespace cudashim {
namespace {

// Whether the module has the static form, or needs a shared one.
bool links_shim(const os::Module& module, const Target& target) {
  for (const Text& needed : module.needs) {
    if (os::is_same_library(needed, target.soname)) return true;
    if (os::is_same_library(needed, target.private_soname)) return true;
  }
  return !module.is_shim && has_record_with(module, "generation", target.soname);
}

}  // namespace

bool has_record_with(const os::Module& module, View key, View value) {
  for (View record : module.records) {
    while (!record.empty()) {
      View field = take_until(record, " ");
      if (equals(take_until(field, "="), key) && equals_ignoring_case(field, value)) return true;
    }
  }
  return false;
}

const os::Module* loaded_as(const List<os::Module>& modules, View name) {
  for (const os::Module& module : modules) {
    if (os::answers_to(module, name)) return &module;
  }
  return nullptr;
}

const os::Module* first_user(Arena& arena, const List<os::Module>& modules, const Target& target) {
  const os::Module* first = nullptr;
  for (const os::Module* user : users_of_shim(arena, modules, target, Users::direct)) {
    if (!user->is_shim) first = user;
  }
  return first;
}

os::LoaderPath own_search_path(Arena& arena, const List<os::Module>& modules) {
  for (const os::Module& module : modules) {
    if (module.holds_this_code) return os::search_path_of(arena, modules, module);
  }
  return {};
}

List<const os::Module*> users_of_shim(Arena& arena, const List<os::Module>& modules,
                                      const Target& target, Users which) {
  const bool with_ancestors = which == Users::with_ancestors;
  List<const os::Module*> users;
  StringSet names;
  // Backwards, since a module comes after the one that brought it in.
  for (std::size_t i = modules.size(); i-- > 0;) {
    const os::Module& module = modules[i];
    bool uses = module.holds_this_code || (with_ancestors && module.is_program) ||
                links_shim(module, target);
    for (const Text& needed : module.needs) uses = uses || names.has(needed);
    if (!uses) continue;
    users.add(arena, &module);
    if (with_ancestors || module.is_shim) names.insert(arena, module.soname);
    if (with_ancestors) names.insert(arena, name_of(module.path));
  }
  return users;
}

}  // namespace cudashim
