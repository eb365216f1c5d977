// The steps that follow the system's loader.
#include "os/files.hpp"
#include "os/process.hpp"
#include "os/sonames.hpp"
#include "search/steps.hpp"
#include "search/users.hpp"
#include "system.hpp"

namespace cudashim {
namespace {

// The module that would have asked the loader for the library. Null if that is not known.
const os::Module* asking_module(const Scope& scope) {
  if (scope.request.opener == nullptr) return first_user(scope.arena, scope.modules, scope.target);
  for (const os::Module& module : scope.modules) {
    if (os::is_opened_as(module, scope.request.opener)) return &module;
  }
  return nullptr;
}

const os::LoaderPath& loaders_path(const Scope& scope) {
  if (scope.search_path) return *scope.search_path;
  const os::Module* asking = asking_module(scope);
  return scope.search_path.emplace(asking != nullptr
                                       ? os::search_path_of(scope.arena, scope.modules, *asking)
                                       : own_search_path(scope.arena, scope.modules));
}

// Those of every module that has to do with the shim, and the library path variable as it is now.
// Relative ones count from the present directory, which also serves where PWD was stale.
List<Text> all_run_path_folders(const Scope& scope) {
  Arena& arena = scope.arena;
  List<Text> folders;
  if (scope.modules.empty()) return folders;
  const auto add = [&](View list, const os::Module& owner) {
    folders.add_all(arena, os::run_path_folders(arena, list, owner));
  };
  // An RPATH serves everything that its module brings in.
  for (const os::Module* user :
       users_of_shim(arena, scope.modules, scope.target, Users::with_ancestors)) {
    add(user->rpath, *user);
  }
  add(os::added_to_run_path(arena), scope.modules[0]);
  add(os::variable(arena, os::kLibraryPathVariable), scope.modules[0]);
  // A RUNPATH serves only what its own module needs.
  const List<const os::Module*> users =
      users_of_shim(arena, scope.modules, scope.target, Users::direct);
  for (std::size_t i = users.size(); i-- > 0;) add(users[i]->runpath, *users[i]);
  if (asking_module(scope) != nullptr) return folders;
  // The shim was opened by name, and nothing says by whom. It may stand before the opener's copy.
  for (std::size_t i = scope.modules.size(); i-- > 0;)
    add(scope.modules[i].runpath, scope.modules[i]);
  return folders;
}

}  // namespace

Places on_loaders_run_path(const Scope& scope) {
  Places places;
  add_places(scope.arena, places, Place::Kind::folder, loaders_path(scope).run_path);
  return places;
}

Places in_loaders_cache(const Scope& scope) {
  Arena& arena = scope.arena;
  Places places;
  Places other_majors;
  for (const Text& file :
       os::cached_files(arena, os::versions_prefix(arena, scope.target.soname))) {
    if (equals(name_of(file), scope.target.soname)) {
      places.add(arena, {Place::Kind::folder, arena.join(folder_of(file))});
    } else {
      other_majors.add(arena, {Place::Kind::other_major, file});
    }
  }
  places.add_all(arena, other_majors);
  return places;
}

Places in_loaders_defaults(const Scope& scope) {
  Places places;
  add_places(scope.arena, places, Place::Kind::folder, loaders_path(scope).defaults);
  return places;
}

Places on_other_run_paths(const Scope& scope) {
  StringSet listed;
  for (const Text& folder : loaders_path(scope).run_path) listed.insert(scope.arena, folder);
  Places places;
  for (const Text& folder : all_run_path_folders(scope)) {
    if (listed.insert(scope.arena, folder)) places.add(scope.arena, {Place::Kind::folder, folder});
  }
  return places;
}

Places on_other_run_paths_early(const Scope& scope) {
  const Text soname = scope.target.soname;
  const Places places = on_other_run_paths(scope);
  if (!loaders_path(scope).is_known || asking_module(scope) == nullptr) return places;
  for (const Place& place : places) {
    if (!os::exists(os::path_in(scope.arena, place.path, soname))) continue;
    const Text in_system = os::file_in_system(scope.arena, loaders_path(scope), soname);
    return in_system.empty() ? places : Places();
  }
  return {};
}

}  // namespace cudashim
