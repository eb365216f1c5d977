#include "search/users.hpp"

#include "os/sonames.hpp"

namespace cudashim {

const os::Module* loaded_as(const List<os::Module>& modules, View name) {
  for (const os::Module& module : modules) {
    if (os::answers_to(module, name)) return &module;
  }
  return nullptr;
}

bool links_shim(const os::Module& module, const Target& target) {
  for (const Text& needed : module.needs) {
    if (os::is_same_library(needed, target.soname)) return true;
    if (os::is_same_library(needed, target.private_soname)) return true;
  }
  return module.has_static_shim;
}

const os::Module* first_user(const List<os::Module>& modules, const Target& target) {
  for (const os::Module& module : modules) {
    if (links_shim(module, target) || (module.holds_this_code && !module.is_shim)) return &module;
  }
  return nullptr;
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
