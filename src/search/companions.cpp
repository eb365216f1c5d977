#include "search/companions.hpp"

#include "os/files.hpp"
#include "search/settings.hpp"
#include "search/steps.hpp"

namespace cudashim {
namespace {

// cuDSS needs cuBLAS needs cublasLt. The bound only stops libraries that need each other.
constexpr int kDeepestChain = 4;

class Loading {
 public:
  Loading(Search& search, Candidate& candidate)
      : search_(search), arena_(search.arena), candidate_(candidate) {}

  void* run() {
    for (View rest = search_.target.opens; !rest.empty();) add_need(take_until(rest, " "));
    load_companions(false);
    load_plugins();
    void* handle = open(candidate_.real_path, os::Open::local, candidate_.detail);
    if (handle == nullptr) {
      const std::size_t before = opened_.size();
      load_neighbours(candidate_.module, 0);
      load_companions(true);
      if (opened_.size() != before) {
        candidate_.detail = {};
        handle = open(candidate_.real_path, os::Open::local, candidate_.detail);
      }
    }
    // Left loaded, they would be taken for the companions of the next candidate.
    for (std::size_t i = opened_.size(); handle == nullptr && i-- > 0;)
      os::close_library(opened_[i]);
    return handle;
  }

 private:
  void add_need(View name) {
    for (const Text& needed : candidate_.module.needs) {
      if (equals_ignoring_case(needed, name)) return;
    }
    candidate_.module.needs.add(arena_, arena_.join(name));
  }

  void* open(Text path, os::Open how, Text& error) {
    void* handle = arena_.exhausted() ? nullptr : os::open_library(arena_, path, how, error);
    if (handle != nullptr) opened_.add(arena_, handle);
    return handle;
  }

  void preload(Text path, os::Open how) {
    Text error;
    const bool loaded = open(path, how, error) != nullptr;
    log(arena_, Level::debug,
        arena_.join(search_.target.soname, ": with it: ", path, ": ", loaded ? "loaded" : error));
  }

  const os::Module* loaded_as(View soname) {
    for (const os::Module& module : search_.modules()) {
      if (os::answers_to(module, soname)) return &module;
    }
    return nullptr;
  }

  // The file `name` beside the library, or beside the link to it, if it is safe to load.
  Candidate beside(View name) {
    for (const Text& library : {candidate_.real_path, candidate_.path}) {
      const View folder = folder_of(library);
      for (const Text& path : files_named(arena_, folder, name)) {
        Candidate found;
        found.path = path;
        return found;
      }
      if (equals(folder, folder_of(candidate_.path))) break;
    }
    return {};
  }

  // Whether a file is a whole, real library, of whatever name.
  bool is_sound(Candidate& file) {
    Target any = search_.target;
    any.required_plugins = "";
    check_file(arena_, any, file);
    return file.verdict == Verdict::usable || file.verdict == Verdict::other_library;
  }

  void warn_if_mixed(View soname, const os::Module& loaded, Text own) {
    const Text path = os::true_path(arena_, loaded);
    if (os::is_same_file(own, path)) return;
    search_.warnings.add(arena_,
                         arena_.join(candidate_.real_path, " has its own ", soname, ", but ", path,
                                     " is already loaded; the two may not match."));
  }

  // A loaded drop-in stands in for the companion and finds the real one at its own first call.
  // Only when that lacked a name is the real one put before it, in the global scope.
  void load_companions(bool behind_drop_ins) {
    if (search_.depth >= kDeepestChain) return;
    for (const Text& needed : candidate_.module.needs) {
      for (const Target* const* relative = search_.target.family; *relative != nullptr;
           ++relative) {
        if (*relative == &search_.target || !equals_ignoring_case(needed, (*relative)->soname))
          continue;
        const os::Module* loaded = loaded_as(needed);
        if (behind_drop_ins == (loaded != nullptr && loaded->is_shim)) {
          load_companion(**relative, loaded);
        }
      }
    }
  }

  void load_companion(const Target& companion, const os::Module* loaded) {
    Search search(arena_, companion, Search::Goal::load);
    search.depth = search_.depth + 1;
    search.added_folders = search_.added_folders;
    add_installation(arena_, candidate_.real_path, companion, search.installation);
    add_installation(arena_, candidate_.path, companion, search.installation);
    const os::Module& owner = candidate_.module;
    for (const Text& folder :
         os::run_path_folders(arena_, arena_.join(owner.rpath, owner.runpath), owner)) {
      search.installation.add(arena_, folder);
    }
    if (loaded != nullptr && !loaded->is_shim) {
      for (const Text& folder : search.installation) {
        const Text own = os::path_in(arena_, folder, companion.soname);
        if (os::exists(own)) return warn_if_mixed(companion.soname, *loaded, own);
      }
      return;
    }
    search.run();
    for (const Text& warning : search.warnings) search_.warnings.add(arena_, warning);
    const Candidate* winner = search.winner();
    if (winner == nullptr) return;
    opened_.add(arena_, search.handle);
    if (loaded != nullptr) preload(winner->module.path, os::Open::global);
  }

  // Plugins are large, so they are loaded now only where the loader would miss them or take others.
  void load_plugins() {
    std::optional<os::NameLookup> loader;
    for (View rest = search_.target.plugins; !rest.empty();) {
      View name = take_until(rest, " ");
      Candidate plugin = beside(name);
      if (plugin.path.empty()) continue;
      if (ends_with(name, "*")) {
        if (!is_sound(plugin)) continue;
        name = plugin.module.soname;
      }
      if (const os::Module* loaded = loaded_as(name)) {
        warn_if_mixed(name, *loaded, plugin.path);
        continue;
      }
      if (!loader) loader.emplace(arena_, candidate_.module);
      if (os::is_same_file(plugin.path, loader->file_for(name))) continue;
      if (is_sound(plugin)) preload(plugin.real_path, os::Open::local);
    }
  }

  // What a library off the loader's paths needs from its own folder, each before its user.
  void load_neighbours(const os::Module& module, int depth) {
    for (const Text& needed : module.needs) {
      if (loaded_as(needed) != nullptr || !visited_.insert(arena_, needed)) continue;
      Candidate neighbour = beside(needed);
      if (neighbour.path.empty() || !is_sound(neighbour)) continue;
      if (depth < kDeepestChain) load_neighbours(neighbour.module, depth + 1);
      preload(neighbour.real_path, os::Open::local);
    }
  }

  Search& search_;
  Arena& arena_;
  Candidate& candidate_;
  List<void*> opened_;
  StringSet visited_;
};

}  // namespace

void* load_with_companions(Search& search, Candidate& candidate) {
  if (!candidate.is_loaded) return Loading(search, candidate).run();
  // By the loader's own name, which still leads to it when the file is gone or replaced.
  return os::open_library(search.arena, candidate.module.path, os::Open::only_if_loaded,
                          candidate.detail);
}

}  // namespace cudashim
