#include "search/loading.hpp"

#include "os/files.hpp"
#include "search/judging.hpp"
#include "search/search.hpp"
#include "search/settings.hpp"
#include "search/users.hpp"

namespace cudashim {
namespace {

// cuDSS needs cuBLAS needs cublasLt. The bound only stops libraries that need each other.
constexpr int kDeepestChain = 4;

enum class Companions : std::uint8_t { without_a_drop_in, behind_a_drop_in };

// The folder of the path that is opened becomes the library's $ORIGIN. That has to be the link's
// where the loader would have opened the link, and where an installer has linked every file.
bool keeps_link(Arena& arena, const Target& target, const Candidate& candidate) {
  if (candidate.is_on_loaders_path || equals(candidate.path, candidate.real_path)) return true;
  if (!os::is_absolute(candidate.path)) return false;
  const View folder = folder_of(candidate.path);
  return !site_of_wheel(target, folder).empty() ||
         (!target.plugins.empty() && !files_named(arena, folder, *target.plugins.begin()).empty());
}

class Loading {
 public:
  Loading(Arena& arena, const Request& request, const List<os::Module>& modules,
          const Candidate& candidate)
      : arena_(arena),
        request_(request),
        target_(request.target),
        modules_(modules),
        candidate_(candidate),
        keeps_link_(keeps_link(arena, target_, candidate)),
        path_(keeps_link_ ? candidate.path : candidate.real_path),
        other_path_(keeps_link_ ? candidate.real_path : candidate.path) {
    if (!candidate.is_loaded) candidate_.module.path = path_;
  }

  Loaded run(bool may_lack_a_function) {
    // The loader has met a loaded library's needs, but it may yet open others by name.
    if (candidate_.is_loaded) candidate_.module.needs = {};
    for (const Text name : target_.opens) add_need(name);
    load_companions(Companions::without_a_drop_in);
    load_plugins();
    Text error;
    // By the loader's own name, which still leads to it when the file is gone or replaced.
    void* handle = candidate_.is_loaded
                       ? open(candidate_.module.path, os::Open::only_if_loaded, error)
                       : open_file(error);
    const bool may_load_lazily = handle == nullptr && !names_a_companion(error);
    Text ignored;
    if (may_load_lazily && may_lack_a_function) handle = open(path_, os::Open::lazy, ignored);
    return {undo_unless(handle), error, may_load_lazily, warnings_};
  }

  void* run_by_name() {
    load_companions(Companions::without_a_drop_in);
    Text error;
    return undo_unless(open(target_.soname, os::Open::local, error));
  }

 private:
  // Left loaded after a failure, companions would be taken for those of the next candidate.
  void* undo_unless(void* handle) {
    for (std::size_t i = opened_.size(); handle == nullptr && i-- > 0;) {
      os::close_library(opened_[i]);
    }
    return handle;
  }

  void* open_file(Text& error) {
    if (void* handle = open(path_, os::Open::local, error)) return handle;
    const std::size_t before = opened_.size();
    load_neighbours(candidate_.module, 0);
    load_companions(Companions::behind_a_drop_in);
    if (opened_.size() != before) {
      if (void* handle = open(path_, os::Open::local, error)) return handle;
    }
    if (!keeps_link_ || equals(path_, other_path_)) return nullptr;
    // A link's target may have a run path that works only from its own folder.
    Text ignored;
    return open(other_path_, os::Open::local, ignored);
  }

  // A linked library may lack a function that it never calls. If a companion should have had it,
  // the two do not match, and a later call would end the process. NVIDIA's symbol versions are
  // SONAMEs, so the loader's error then has the companion's, in any language.
  [[nodiscard]] bool names_a_companion(View error) const {
    for (const Target* const* relative = target_.family; *relative != nullptr; ++relative) {
      if (*relative != &target_ && contains(error, (*relative)->soname)) return true;
    }
    return false;
  }

  void add_need(View name) {
    for (const Text& needed : candidate_.module.needs) {
      if (equals_ignoring_case(needed, name)) return;
    }
    candidate_.module.needs.add(arena_, arena_.join(name));
  }

  void* open(Text path, os::Open how, Text& error) {
    void* handle =
        arena_.shortage() != Shortage::none ? nullptr : os::open_library(arena_, path, how, error);
    if (handle != nullptr) opened_.add(arena_, handle);
    return handle;
  }

  void preload(Text path, os::Open how) {
    Text error;
    const bool loaded = open(path, how, error) != nullptr;
    log(arena_, Level::debug,
        arena_.join(target_.soname, ": with it: ", path, ": ", loaded ? "loaded" : error));
  }

  // The file `name` beside the library, or beside the link to it. Empty if there is none.
  Text beside(View name) {
    for (const Text& library : {path_, other_path_}) {
      const View folder = folder_of(library);
      const List<Text> files = files_named(arena_, folder, name);
      if (!files.empty()) return files[0];
      if (equals(folder, folder_of(other_path_))) break;
    }
    return {};
  }

  // The file, if it is a whole and real library of whatever name, and so safe to load.
  std::optional<Candidate> if_sound(Text path) {
    Target any = target_;
    any.required_plugins = {};
    const Candidate file = judge_file(arena_, any, path);
    if (file.verdict == Verdict::usable || file.verdict == Verdict::other_library) return file;
    return std::nullopt;
  }

  void warn_if_mixed(View soname, const os::Module& loaded, Text own) {
    const Text path = os::true_path(arena_, loaded);
    if (os::is_same_file(own, path)) return;
    warnings_.add(arena_, arena_.join(candidate_.real_path, " has its own ", soname, ", but ", path,
                                      " is already loaded; the two may not match."));
  }

  // A loaded drop-in stands in for the companion and finds the real one at its own first call.
  // Only when that lacked a name is the real one put before it, in the global scope.
  void load_companions(Companions which) {
    if (request_.depth >= kDeepestChain) return;
    for (const Text& needed : candidate_.module.needs) {
      for (const Target* const* relative = target_.family; *relative != nullptr; ++relative) {
        if (*relative == &target_ || !equals_ignoring_case(needed, (*relative)->soname)) continue;
        const os::Module* loaded = loaded_as(modules_, needed);
        const bool has_drop_in = loaded != nullptr && loaded->is_shim;
        if (has_drop_in == (which == Companions::behind_a_drop_in)) {
          load_companion(**relative, loaded);
        }
      }
    }
  }

  void load_companion(const Target& companion, const os::Module* loaded) {
    const os::Module& owner = candidate_.module;
    List<Text> folders = installation_folders(arena_, target_, path_, companion);
    folders.add_all(arena_, installation_folders(arena_, target_, other_path_, companion));
    folders.add_all(arena_,
                    os::run_path_folders(arena_, arena_.join(owner.rpath, owner.runpath), owner));
    if (loaded != nullptr && !loaded->is_shim) {
      const Text own = os::first_in(arena_, folders, companion.soname);
      if (!own.empty()) warn_if_mixed(companion.soname, *loaded, own);
      return;
    }
    const SearchResult result =
        search(arena_, {companion, Goal::load, request_.import_path, request_.added_folders,
                        folders, request_.depth + 1});
    warnings_.add_all(arena_, result.warnings);
    if (result.winner == nullptr) return;
    opened_.add(arena_, result.handle);
    if (loaded != nullptr) preload(result.winner->module.path, os::Open::global);
  }

  // Whether another copy without plugins may get calls that were meant for a drop-in.
  [[nodiscard]] bool shares_plugins() const {
    const os::Module* drop_in = loaded_as(modules_, target_.soname);
    if (candidate_.is_loaded || drop_in == nullptr || !drop_in->is_shim) return false;
    for (const os::Module* earlier = modules_.begin(); earlier != drop_in; ++earlier) {
      if (is_real(*earlier, target_)) return true;
    }
    return false;
  }

  // Plugins are large, so they are loaded now only where the loader would miss them or take others.
  void load_plugins() {
    for (Text name : target_.plugins) {
      const Text path = beside(name);
      if (path.empty()) continue;
      if (ends_with(name, "*")) {
        const std::optional<Candidate> plugin = if_sound(path);
        if (!plugin) continue;
        name = plugin->module.soname;
      }
      if (const os::Module* loaded = loaded_as(modules_, name)) {
        // A drop-in has loaded the real one by itself.
        if (!loaded->is_shim) warn_if_mixed(name, *loaded, path);
        continue;
      }
      const Text loaders_choice = os::file_for_name(arena_, candidate_.module, name);
      if (os::is_same_file(path, loaders_choice) && !shares_plugins()) continue;
      if (if_sound(path)) preload(path, os::Open::local);
    }
  }

  // A linked library inherits its user's RPATH, and one that we open does not.
  Text on_users_run_path(View name) {
    const os::Module* user = first_user(arena_, modules_, target_);
    if (user == nullptr || !candidate_.is_on_loaders_path) return {};
    return os::first_in(arena_, os::search_path_of(arena_, modules_, *user).run_path, name);
  }

  // What a library off the loader's paths needs from its own folder, each before its user.
  void load_neighbours(const os::Module& module, int depth) {
    for (const Text& needed : module.needs) {
      if (loaded_as(modules_, needed) != nullptr || !visited_.insert(arena_, needed)) continue;
      Text path = beside(needed);
      if (path.empty()) path = on_users_run_path(needed);
      const std::optional<Candidate> neighbour = path.empty() ? std::nullopt : if_sound(path);
      if (!neighbour) continue;
      if (depth < kDeepestChain) load_neighbours(neighbour->module, depth + 1);
      preload(neighbour->real_path, os::Open::local);
    }
  }

  Arena& arena_;
  const Request& request_;
  const Target& target_;
  const List<os::Module>& modules_;
  Candidate candidate_;
  const bool keeps_link_;
  const Text path_;        // The one to open.
  const Text other_path_;  // The link to it, or the target if it is a link.
  List<void*> opened_;
  List<Text> warnings_;
  StringSet visited_;
};

}  // namespace

Loaded load(Arena& arena, const Request& request, const List<os::Module>& modules,
            const Candidate& candidate, bool may_lack_a_function) {
  return Loading(arena, request, modules, candidate).run(may_lack_a_function);
}

void* load_by_name(Arena& arena, const Request& request, const List<os::Module>& modules,
                   const Candidate& expected) {
  return Loading(arena, request, modules, expected).run_by_name();
}

}  // namespace cudashim
