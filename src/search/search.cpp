#include "search/search.hpp"

#include <utility>

#include "os/files.hpp"
#include "parse/paths.hpp"
#include "search/driver.hpp"
#include "search/judging.hpp"
#include "search/loading.hpp"
#include "search/pins.hpp"
#include "search/settings.hpp"
#include "search/steps.hpp"
#include "search/users.hpp"
#include "system.hpp"

namespace cudashim {
namespace {

// Who would look in a step's places. The loader's last ones are the same whoever asks it.
enum class Seeker : std::uint8_t { cudashim, loader, loader_at_last };

struct Step {
  char name[14];
  bool is_for_the_driver_too;
  Seeker seeker;
  Places (*list)(const Scope&);
};

// Rows with one name are one step of docs/search.md. It is split where listing takes system calls
// that a find in the row before makes needless.
constexpr Step kSteps[] = {
    {"pinned", true, Seeker::cudashim, pinned_by_user},
    {"loaded", true, Seeker::cudashim, already_in_process},
    {"companion", false, Seeker::cudashim, beside_companion},
    {"companion", true, Seeker::cudashim, beside_driver},
    {"cudashim-path", true, Seeker::cudashim, on_cudashim_path},
    {"wheel", false, Seeker::cudashim, in_wheels_beside_users},
    {"wheel", false, Seeker::cudashim, in_wheels_of_python},
    {"run-path", os::kDriverIsOnRunPath, Seeker::loader, on_loaders_run_path},
    {"run-path", os::kDriverIsOnRunPath, Seeker::cudashim, on_other_run_paths_early},
    {"environment", false, Seeker::cudashim, named_by_environment},
    {"system", true, Seeker::cudashim, in_host_driver_folder},
    {"system", true, Seeker::loader_at_last, in_loaders_cache},
    {"system", true, Seeker::loader_at_last, in_loaders_defaults},
    {"run-path", os::kDriverIsOnRunPath, Seeker::cudashim, on_other_run_paths},
    {"standard", true, Seeker::cudashim, in_standard_places},
};

class Search {
 public:
  Search(const Scope& scope, List<Text> warnings)
      : scope_(scope),
        arena_(scope.arena),
        goal_(scope.request.goal),
        judge_(scope.arena, scope.target, scope.modules),
        is_verbose_(log_level(scope.arena) == Level::debug),
        warnings_(warnings) {}

  SearchResult run() {
    for (const Step& step : kSteps) {
      if (is_over()) break;
      if (!applies(step)) continue;
      if (!equals(step.name, step_)) consider_postponed();
      step_ = step.name;
      seeker_ = step.seeker;
      const Places places = is_over() ? Places() : step.list(scope_);
      for (const Place& place : equals(step_, "wheel") ? places : Places()) {
        if (site_.empty()) site_ = parse::site_packages_of(place.path);
      }
      visit_all(places);
      if (step.list == in_loaders_defaults) ask_loader({});
    }
    consider_postponed();
    load_last_resort();
    const Shortage shortage = winner_ ? Shortage::none : arena_.shortage();
    if (!winner_ && goal_ != Goal::find) look_for_other_majors();
    const Override overridden = scope_.pins.empty() ? Override::none : Override::pinned;
    const Candidate* winner = winner_ ? &seen_[*winner_] : nullptr;
    const bool knew_path = scope_.request.import_path != nullptr;
    return {winner, handle_, overridden, shortage, site_, knew_path, seen_, warnings_};
  }

 private:
  // A shortage ends it, or a later candidate might win by accident.
  [[nodiscard]] bool is_over() const {
    return arena_.shortage() != Shortage::none || (winner_ && goal_ != Goal::survey);
  }

  [[nodiscard]] bool applies(const Step& step) const {
    if (goal_ == Goal::already_loaded) return step.list == already_in_process;
    if (!scope_.pins.empty()) return step.list == pinned_by_user;  // A pin is final.
    return step.is_for_the_driver_too || !scope_.target.is_driver;
  }

  void visit_all(const Places& places) {
    for (const Place& place : places) {
      if (is_over()) return;
      if (place.kind == Place::Kind::pattern) {
        visit_all(places_of_pattern(arena_, scope_.target, place.path));
      } else if (!place.is_root()) {
        visit(place);
      } else if (roots_.insert(arena_, place.path)) {
        in_root_.clear();
        add_places_in_root(arena_, in_root_, scope_.target, place);
        visit_all(in_root_);
      }
    }
  }

  void visit(const Place& place) {
    if (place.kind == Place::Kind::other_major && winner_) return;
    const List<Candidate>& candidates = judge_.candidates_at(place);
    if (place.kind == Place::Kind::folder && !candidates.empty()) {
      folders_.add(arena_, {place.path, step_});
    }
    for (Candidate candidate : candidates) {
      candidate.step = step_;
      candidate.is_on_loaders_path =
          seeker_ != Seeker::cudashim && equals(name_of(candidate.path), scope_.target.soname);
      const bool loader_stops_here = candidate.is_on_loaders_path &&
                                     candidate.verdict != Verdict::missing &&
                                     candidate.verdict != Verdict::other_cpu;
      if (seeker_ == Seeker::loader_at_last && loader_stops_here) ask_loader(candidate);
      const bool order_is_ours = scope_.pins.empty() && seeker_ == Seeker::cudashim;
      if (order_is_ours && judge_.suits_another_major(candidate)) {
        postponed_.add(arena_, candidate);
      } else {
        consider(candidate);
      }
    }
  }

  // Only the loader knows all its caches and subfolders. It tells by loading the file, so it is not
  // asked where it would take one that is unsafe to load, or a drop-in.
  void ask_loader(const Candidate& expected) {
    const Text name = scope_.target.soname;
    const bool is_safe =
        expected.verdict == Verdict::usable || expected.verdict == Verdict::missing;
    if (std::exchange(has_asked_loader_, true) || is_over() || goal_ != Goal::load || !is_safe ||
        loaded_as(scope_.modules, name) != nullptr) {
      return;
    }
    const os::LoaderPath own = own_search_path(arena_, scope_.modules);
    if (!own.is_known || own.has_relative_entry ||
        !os::first_in(arena_, own.run_path, name).empty())
      return;
    void* handle = load_by_name(arena_, scope_.request, scope_.modules, expected);
    if (handle == nullptr) return;
    for (const os::Module& module : os::loaded_modules(arena_)) {
      if (!os::is_opened_as(module, handle)) continue;
      Candidate given = judge_file(arena_, scope_.target, module.path, scope_.modules);
      given.step = step_;
      given.is_on_loaders_path = true;
      consider(given);
    }
    os::close_library(handle);
  }

  // Where CUDA majors share a SONAME, another major's copy comes last within its step.
  void consider_postponed() {
    for (const Candidate& candidate : postponed_) consider(candidate);
    postponed_ = {};
  }

  void consider(Candidate candidate) {
    if (is_over()) return;
    if (candidate.verdict == Verdict::usable && goal_ == Goal::load) {
      if (failed_to_load_.has(candidate.real_path)) return;
      try_to_load(candidate, candidate.is_on_loaders_path);
    }
    if (is_verbose_) {
      log(arena_, Level::debug,
          arena_.join(scope_.target.soname, ": ", candidate.step, ": ", candidate.path, ": ",
                      reason_for(arena_, scope_.target, candidate)));
    }
    if (candidate.verdict == Verdict::missing) return;
    const std::size_t index = seen_.size();
    seen_.add(arena_, candidate);
    if (candidate.verdict == Verdict::usable && !winner_ && seen_.size() > index) winner_ = index;
  }

  void try_to_load(Candidate& candidate, bool may_lack_a_function) {
    const Loaded loaded =
        load(arena_, scope_.request, scope_.modules, candidate, may_lack_a_function);
    warnings_.add_all(arena_, loaded.warnings);
    handle_ = loaded.handle;
    candidate.verdict = handle_ != nullptr ? Verdict::usable : Verdict::load_failed;
    candidate.detail = handle_ != nullptr ? Text() : loaded.error;
    if (handle_ != nullptr) return;
    failed_to_load_.insert(arena_, candidate.real_path);
    if (loaded.may_load_lazily && !may_lack_a_function) last_resorts_.add(arena_, seen_.size());
  }

  // A copy that lacks a function may never call it. Off the loader's path, a whole copy goes first.
  void load_last_resort() {
    for (const std::size_t index : last_resorts_) {
      if (is_over()) return;
      try_to_load(seen_[index], true);
      if (handle_ != nullptr) winner_ = index;
    }
  }

  // Only a failure that has to be explained pays for this: "you have CUDA 12, and this needs 13" is
  // the usual cause.
  void look_for_other_majors() {
    for (const auto& [folder, step] : folders_) {
      step_ = step;
      visit_all(other_majors_in(arena_, scope_.target, folder));
    }
  }

  const Scope& scope_;
  Arena& arena_;
  const Goal goal_;
  Judge judge_;
  const bool is_verbose_;
  const char* step_ = "";
  Seeker seeker_ = Seeker::cudashim;
  StringSet roots_, failed_to_load_;
  Places in_root_;
  struct Visit {
    Text folder;
    const char* step;
  };
  List<Visit> folders_;
  List<Candidate> postponed_, seen_;
  List<Text> warnings_;
  std::optional<std::size_t> winner_;  // These are indexes into `seen_`.
  List<std::size_t> last_resorts_;
  bool has_asked_loader_ = false;
  View site_;
  void* handle_ = nullptr;
};

Text driver_beside(Arena& arena, const Request& request) {
  const Target* driver = request.target.is_driver ? driver_of(request.target) : nullptr;
  if (driver == nullptr || request.goal == Goal::already_loaded) return {};
  const Candidate* winner = search(arena, {*driver, Goal::find}).winner;
  return winner != nullptr ? winner->real_path : Text();
}

}  // namespace

SearchResult search(Arena& arena, const Request& request) {
  const Target& target = request.target;
  if (is_disabled(arena, target)) return {.overridden = Override::disabled};
  const List<os::Module> modules = os::loaded_modules(arena, target.soname, target.stub);
  const Pins pins =
      request.goal == Goal::already_loaded ? Pins() : read_pins(arena, target, modules);
  const Scope scope = {arena, target, request, modules, pins.paths, driver_beside(arena, request)};
  return Search(scope, pins.warnings).run();
}

}  // namespace cudashim
