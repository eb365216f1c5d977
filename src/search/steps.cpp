#include "search/steps.hpp"

#include <initializer_list>

#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/process.hpp"
#include "parse/paths.hpp"
#include "search/judging.hpp"
#include "search/python.hpp"
#include "search/settings.hpp"
#include "search/users.hpp"
#include "system.hpp"

namespace cudashim {
namespace {

using Kind = Place::Kind;

void add_roots_of_variable(const Scope& scope, Places& places, Text variable) {
  Arena& arena = scope.arena;
  for (const Text& root : typed_paths(arena, os::variable(arena, variable.c_str()))) {
    places.add(arena, {Kind::named_root, root});
    add_places(arena, places, Kind::standard_root, sibling_roots(arena, scope.target, root));
  }
}

void add_wheel_folders(const Scope& scope, Places& places, View site) {
  if (site.empty()) return;
  for (const Text folder : scope.target.wheel_folders) {
    places.add(scope.arena, {Kind::folder, os::path_in(scope.arena, site, folder)});
  }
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
      // An installer may have linked each file into place, from a folder for each package.
      for (const Text path : {module.path, os::true_path(arena, module)}) {
        if (!os::is_absolute(path)) continue;
        add_places(arena, places, Kind::folder,
                   installation_folders(arena, **relative, path, scope.target));
      }
    }
  }
  return places;
}

Places beside_driver(const Scope& scope) {
  Places places;
  const Text folder = scope.arena.join(folder_of(scope.driver));
  if (!folder.empty()) places.add(scope.arena, {Kind::folder, folder});
  return places;
}

Places on_cudashim_path(const Scope& scope) {
  Places places;
  add_places(scope.arena, places, Kind::named_root, scope.request.added_folders);
  add_roots_of_variable(scope, places, "CUDASHIM_PATH");
  return places;
}

Places in_wheels_beside_users(const Scope& scope) {
  Places places;
  if (scope.target.wheel_folders.empty() || os::is_privileged()) return places;
  for (const os::Module* user :
       users_of_shim(scope.arena, scope.modules, scope.target, Users::with_ancestors)) {
    Text path = user->path;
    // `cudashim run` puts links to the drop-ins on the path.
    if (user->is_shim && !contains(user->soname, "shim_") &&
        parse::site_packages_of(path).empty()) {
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
  for (const Text& site : python_sites(scope.arena, scope.modules, scope.request.import_path)) {
    if (listed.insert(scope.arena, site)) add_wheel_folders(scope, places, site);
  }
  return places;
}

Places named_by_environment(const Scope& scope) {
  Places places;
  for (const Text variable : scope.target.variables) add_roots_of_variable(scope, places, variable);
  for (const Text& variable : os::release_variables(scope.arena)) {
    add_roots_of_variable(scope, places, variable);
  }
  return places;
}

Places in_host_driver_folder(const Scope& scope) {
  Places places;
  if (scope.target.is_driver) places.add(scope.arena, {Kind::folder, os::kHostDriverFolder});
  return places;
}

Places in_standard_places(const Scope& scope) {
  Places places;
  for (const Text pattern : scope.target.standard_places) {
    places.add(scope.arena, {Kind::pattern, pattern});
  }
  return places;
}

}  // namespace cudashim
