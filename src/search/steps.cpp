#include "search/steps.hpp"

#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/process.hpp"
#include "os/sonames.hpp"
#include "parse/paths.hpp"
#include "search/judging.hpp"
#include "search/python.hpp"
#include "search/settings.hpp"
#include "search/users.hpp"
#include "system.hpp"

namespace cudashim {
namespace {

using Kind = Place::Kind;

void add_roots_of_variable(Arena& arena, Places& places, Text variable) {
  add_places(arena, places, Kind::named_root,
             typed_paths(arena, os::variable(arena, variable.c_str())));
}

void add_run_path(Arena& arena, Places& places, View list, const os::Module& owner) {
  add_places(arena, places, Kind::folder, os::run_path_folders(arena, list, owner));
}

void add_wheel_folders(const Scope& scope, Places& places, View site) {
  if (site.empty()) return;
  for (const Text folder : scope.target.wheel_folders) {
    places.add(scope.arena, {Kind::folder, os::path_in(scope.arena, site, folder)});
  }
}

List<const os::Module*> users_of_shim(const Scope& scope, Users which) {
  return users_of_shim(scope.arena, scope.modules, scope.target, which);
}

}  // namespace

Places pinned_by_user(const Scope& scope) {
  Places places;
  add_places(scope.arena, places, Kind::named_root, scope.pins);
  return places;
}

Places already_in_process(const Scope& scope) {
  Places places;
  for (const os::Module& module : scope.modules) {
    const bool is_other_major = !module.is_shim && is_among(module, scope.target.other_sonames);
    if (!module.is_program && (is_named(module, scope.target) || is_other_major)) {
      places.add(scope.arena, {Kind::module, module.path, &module});
    }
  }
  return places;
}

Places beside_companion(const Scope& scope) {
  Arena& arena = scope.arena;
  Places places;
  add_places(arena, places, Kind::folder, scope.request.installation);
  for (const Target* const* relative = scope.target.family; *relative != nullptr; ++relative) {
    if (*relative == &scope.target || (*relative)->is_driver) continue;
    for (const os::Module& module : scope.modules) {
      if (!is_real(module, **relative)) continue;
      const Text path = os::true_path(arena, module);
      add_places(arena, places, Kind::folder,
                 installation_folders(arena, **relative, path, scope.target));
    }
  }
  return places;
}

Places on_cudashim_path(const Scope& scope) {
  Places places;
  add_places(scope.arena, places, Kind::named_root, scope.request.added_folders);
  add_roots_of_variable(scope.arena, places, "CUDASHIM_PATH");
  return places;
}

Places in_wheels_beside_users(const Scope& scope) {
  Places places;
  if (scope.target.wheel_folders.empty() || os::is_privileged()) return places;
  for (const os::Module* user : users_of_shim(scope, Users::with_ancestors)) {
    Text path = user->path;
    // `cudashim run` puts links to the drop-ins on the path.
    if (user->is_shim && parse::site_packages_of(path).empty()) {
      path = os::read_link(scope.arena, path.c_str());
    }
    add_wheel_folders(scope, places, parse::site_packages_of(path));
  }
  return places;
}

Places in_wheels_of_python(const Scope& scope) {
  Places places;
  if (scope.target.wheel_folders.empty()) return places;
  StringSet listed;
  for (const Text& site : python_sites(scope.arena, scope.modules)) {
    if (listed.insert(scope.arena, site)) add_wheel_folders(scope, places, site);
  }
  return places;
}

// An RPATH serves everything that its module brings in.
Places on_rpaths(const Scope& scope) {
  Places places;
  for (const os::Module* user : users_of_shim(scope, Users::with_ancestors)) {
    add_run_path(scope.arena, places, user->rpath, *user);
  }
  return places;
}

Places on_library_path(const Scope& scope) {
  Arena& arena = scope.arena;
  Places places;
  if (scope.modules.empty()) return places;
  const os::Module& program = scope.modules[0];
  add_run_path(arena, places, os::added_to_run_path(arena), program);
  add_run_path(arena, places, os::variable(arena, os::kLibraryPathVariable), program);
  return places;
}

// A RUNPATH serves only what its own module needs.
Places on_runpaths(const Scope& scope) {
  Places places;
  const List<const os::Module*> users = users_of_shim(scope, Users::direct);
  bool is_linked = false;
  for (std::size_t i = users.size(); i-- > 0;) {
    add_run_path(scope.arena, places, users[i]->runpath, *users[i]);
    is_linked = is_linked || !users[i]->is_shim;
  }
  if (users.empty() || is_linked) return places;
  // The shim was opened by name, and nothing says by whom. It may stand before the opener's copy.
  for (std::size_t i = scope.modules.size(); i-- > 0;) {
    add_run_path(scope.arena, places, scope.modules[i].runpath, scope.modules[i]);
  }
  return places;
}

Places named_by_environment(const Scope& scope) {
  Places places;
  for (const Text variable : scope.target.variables)
    add_roots_of_variable(scope.arena, places, variable);
  for (const Text& variable : os::release_variables(scope.arena)) {
    add_roots_of_variable(scope.arena, places, variable);
  }
  return places;
}

Places in_host_driver_folder(const Scope& scope) {
  Places places;
  if (scope.target.is_driver) places.add(scope.arena, {Kind::folder, os::kHostDriverFolder});
  return places;
}

Places known_to_the_loader(const Scope& scope) {
  Arena& arena = scope.arena;
  Places places;
  Places other_majors;
  for (const Text& file :
       os::cached_files(arena, os::versions_prefix(arena, scope.target.soname))) {
    if (equals(name_of(file), scope.target.soname)) {
      places.add(arena, {Kind::folder, arena.join(folder_of(file))});
    } else {
      other_majors.add(arena, {Kind::other_major, file});
    }
  }
  add_places(arena, places, Kind::folder, os::default_folders(arena));
  places.add_all(arena, other_majors);
  return places;
}

Places in_standard_places(const Scope& scope) {
  const Kind kind = scope.target.is_driver ? Kind::folder : Kind::standard_root;
  const Text top = os::top_of_standard_places(scope.arena);
  Places places;
  for (const Text pattern : scope.target.standard_places) {
    add_places(scope.arena, places, kind, expand_pattern(scope.arena, top, pattern));
  }
  return places;
}

}  // namespace cudashim
