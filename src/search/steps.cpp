#include "search/steps.hpp"

#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/process.hpp"
#include "os/sonames.hpp"
#include "parse/paths.hpp"
#include "search/python.hpp"
#include "search/settings.hpp"
#include "system.hpp"

namespace cudashim {
namespace {

bool is_real(const os::Module& module, const Target& target) {
  return is_named(module, target) && judge(target, module) == Verdict::usable;
}

void try_typed_roots(Search& search, const char* variable) {
  for (const Text& root : typed_paths(search.arena, os::variable(search.arena, variable)))
    search.try_root(root, true);
}

void try_run_path(Search& search, View list, const os::Module& owner) {
  if (search.is_over()) return;
  for (const Text& folder : os::run_path_folders(search.arena, list, owner)) {
    search.try_folder(folder);
  }
}

void try_site_packages(Search& search, View site, StringSet& tried) {
  if (search.is_over() || !tried.insert(search.arena, site)) return;
  for (View rest = search.target.wheel_folders; !rest.empty();) {
    search.try_folder(os::path_in(search.arena, site, take_until(rest, " ")));
  }
}

// Whether the file `path` is in `folder` under one of the library's names.
bool is_library_in(Search& search, View folder, Text path) {
  Arena& arena = search.arena;
  for (View names = arena.join(search.target.soname, " ", search.target.aliases); !names.empty();) {
    for (const Text& file : files_named(arena, folder, take_until(names, " "))) {
      if (os::is_same_file(file, path)) return true;
    }
  }
  return false;
}

// Whether one of `pins` is the file `path`, or a folder or root that holds it.
bool is_pinned(Search& search, const List<Text>& pins, Text path) {
  Arena& arena = search.arena;
  for (const Text& pin : pins) {
    if (os::is_same_file(pin, path) || is_library_in(search, pin, path)) return true;
    for (View rest = os::folders_under_root(arena); !rest.empty();) {
      if (is_library_in(search, os::path_in(arena, pin, take_until(rest, " ")), path)) return true;
    }
  }
  return false;
}

}  // namespace

void pinned_by_user(Search& search) {
  Arena& arena = search.arena;
  const Text variable = pin_variable(arena, search.target);
  const List<Text> pins = typed_paths(arena, os::variable(arena, variable.c_str()));
  if (pins.empty()) return;
  for (const os::Module& module : search.modules()) {
    if (!is_real(module, search.target)) continue;
    const Text loaded = os::true_path(arena, module);
    if (is_pinned(search, pins, loaded)) continue;
    // Two drivers in one process would each take the device for their own.
    const bool loaded_wins = search.target.is_driver;
    search.warnings.add(arena, arena.join(variable, " is set, but ", loaded, " is already loaded; ",
                                          loaded_wins ? "that copy is used." : "now both are."));
    if (loaded_wins) return;
  }
  search.pinned = true;
  for (const Text& pin : pins) search.try_root(pin, true);
  search.end_here();
}

void already_in_process(Search& search) {
  for (const os::Module& module : search.modules()) {
    if (search.is_over()) return;
    if (module.is_program) continue;
    if (is_named(module, search.target)) {
      search.try_loaded(module, module.is_shim ? module.path : os::true_path(search.arena, module));
    } else if (!module.is_shim && is_among(module, search.target.other_sonames)) {
      search.note(module.path, Verdict::other_major);
    }
  }
}

void add_installation(Arena& arena, View library, const Target& companion, List<Text>& folders) {
  const View folder = folder_of(library);
  folders.add(arena, arena.join(folder));
  // Each wheel has a folder of its own: site-packages/nvidia/<name>/lib, or .../bin/x86_64.
  View vendor = folder_of(folder_of(folder));
  if (equals(name_of(folder_of(folder)), "bin")) vendor = folder_of(vendor);
  if (!equals(name_of(vendor), "nvidia")) return;
  for (View rest = companion.wheel_folders; !rest.empty();) {
    folders.add(arena, os::path_in(arena, folder_of(vendor), take_until(rest, " ")));
  }
}

void beside_companion(Search& search) {
  List<Text> folders = search.installation;
  for (const Target* const* relative = search.target.family; *relative != nullptr; ++relative) {
    if (*relative == &search.target || (*relative)->is_driver) continue;
    for (const os::Module& module : search.modules()) {
      if (!is_real(module, **relative)) continue;
      add_installation(search.arena, os::true_path(search.arena, module), search.target, folders);
    }
  }
  for (const Text& folder : folders) search.try_folder(folder);
}

void on_cudashim_path(Search& search) {
  for (const Text& folder : search.added_folders) search.try_root(folder, true);
  try_typed_roots(search, "CUDASHIM_PATH");
}

List<const os::Module*> users_of_shim(Search& search, bool with_ancestors) {
  const List<os::Module>& modules = search.modules();
  List<const os::Module*> users;
  StringSet names;
  // Backwards, since a module comes after the one that brought it in.
  for (std::size_t i = modules.size(); i-- > 0;) {
    const os::Module& module = modules[i];
    bool uses = module.holds_this_code || (with_ancestors && module.is_program);
    for (const Text& needed : module.needs) {
      uses = uses || os::is_same_library(needed, search.target.soname) ||
             os::is_same_library(needed, search.target.private_soname) || names.has(needed);
    }
    if (!uses) continue;
    users.add(search.arena, &module);
    if (with_ancestors || module.is_shim) names.insert(search.arena, module.soname);
    if (with_ancestors) names.insert(search.arena, name_of(module.path));
  }
  return users;
}

void in_wheels(Search& search) {
  if (*search.target.wheel_folders == '\0') return;
  StringSet tried;
  for (const os::Module* user : users_of_shim(search, true)) {
    Text path = user->path;
    // `cudashim run` puts links to the drop-ins on the path.
    if (user->is_shim && parse::site_packages_of(path).empty()) {
      path = os::read_link(search.arena, path.c_str());
    }
    if (!os::is_privileged()) try_site_packages(search, parse::site_packages_of(path), tried);
  }
  if (search.is_over()) return;
  for (const Text& site : python_sites(search.arena, search.modules())) {
    try_site_packages(search, site, tried);
  }
}

void on_run_path(Search& search) {
  if (search.modules().empty()) return;
  // An RPATH serves everything that its module brings in, a RUNPATH only what it needs itself.
  for (const os::Module* user : users_of_shim(search, true))
    try_run_path(search, user->rpath, *user);
  if (search.is_over()) return;
  try_run_path(search, os::added_to_run_path(search.arena), search.modules()[0]);
  try_run_path(search, os::variable(search.arena, os::kLibraryPathVariable), search.modules()[0]);
  const List<const os::Module*> users = users_of_shim(search, false);
  bool is_linked = false;
  for (std::size_t i = users.size(); i-- > 0;) {
    try_run_path(search, users[i]->runpath, *users[i]);
    is_linked = is_linked || !users[i]->is_shim;
  }
  if (users.empty() || is_linked) return;
  // The shim was opened by name, and nothing says by whom. It may stand before the opener's copy.
  for (std::size_t i = search.modules().size(); i-- > 0;) {
    try_run_path(search, search.modules()[i].runpath, search.modules()[i]);
  }
}

void named_by_environment(Search& search) {
  View rest = "CUDA_LIB_PATH CONDA_PREFIX CUDA_HOME CUDA_PATH CUDA_ROOT CUDAToolkit_ROOT";
  while (!rest.empty()) try_typed_roots(search, search.arena.join(take_until(rest, " ")).c_str());
  if (search.is_over()) return;
  for (const Text& variable : os::release_variables(search.arena))
    try_typed_roots(search, variable.c_str());
}

void known_to_the_loader(Search& search) {
  if (search.target.is_driver) search.try_folder(os::kHostDriverFolder);
  if (search.is_over()) return;
  const Text prefix = os::versions_prefix(search.arena, search.target.soname);
  const List<Text> cached = os::cached_files(search.arena, prefix);
  for (const Text& file : cached) {
    if (equals(name_of(file), search.target.soname)) search.try_folder(folder_of(file));
  }
  for (const Text& folder : os::default_folders(search.arena)) search.try_folder(folder);
  if (search.winner() != nullptr) return;
  for (const Text& file : cached) {
    if (!equals(name_of(file), search.target.soname)) search.note_other_major(file);
  }
}

void in_standard_places(Search& search) {
  if (search.target.is_driver) {
    for (const Text& folder : os::driver_folders(search.arena)) search.try_folder(folder);
  } else {
    for (const Text& root : os::toolkit_roots(search.arena)) search.try_root(root, false);
  }
}

}  // namespace cudashim
