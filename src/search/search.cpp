#include "search/search.hpp"

#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/sonames.hpp"
#include "parse/paths.hpp"
#include "search/companions.hpp"
#include "search/settings.hpp"
#include "search/steps.hpp"
#include "system.hpp"

namespace cudashim {
namespace {

struct Step {
  char name[14];
  bool for_the_driver;
  void (*run)(Search&);
};

constexpr Step kSteps[] = {
    {"pinned", true, pinned_by_user},
    {"loaded", true, already_in_process},
    {"companion", false, beside_companion},
    {"cudashim-path", true, on_cudashim_path},
    {"wheel", false, in_wheels},
    {"run-path", os::kDriverIsOnRunPath, on_run_path},
    {"environment", false, named_by_environment},
    {"system", true, known_to_the_loader},
    {"standard", true, in_standard_places},
};

}  // namespace

Search::Search(Arena& arena, const Target& target, Goal goal)
    : arena(arena), target(target), goal(goal), verbose_(log_level(arena) == Level::debug) {}

void Search::run(View only_step) {
  disabled = is_disabled(arena, target);
  if (disabled) return;
  for (const Step& step : kSteps) {
    if (is_over()) break;
    if (target.is_driver && !step.for_the_driver) continue;
    if (!only_step.empty() && !equals(only_step, step.name)) continue;
    step_ = step.name;
    step.run(*this);
    for (const Candidate& candidate : postponed_) consider(candidate);
    postponed_ = {};
  }
  if (!has_winner_) look_for_other_majors();
}

bool Search::is_over() const {
  return ended_ || arena.exhausted() || (has_winner_ && goal != Goal::survey);
}

const List<os::Module>& Search::modules() {
  if (modules_.empty()) modules_ = os::loaded_modules(arena, target.soname, target.stub);
  return modules_;
}

void Search::consider(Candidate candidate) {
  if (is_over()) return;
  if (candidate.verdict == Verdict::usable && goal == Goal::load) {
    if (refused_.has(candidate.real_path)) return;
    handle = load_with_companions(*this, candidate);
    if (handle == nullptr) {
      candidate.verdict = Verdict::load_failed;
      refused_.insert(arena, candidate.real_path);
    }
  }
  if (verbose_) {
    log(arena, Level::debug,
        arena.join(target.soname, ": ", candidate.step, ": ", candidate.path, ": ",
                   reason_for(arena, candidate)));
  }
  if (candidate.verdict == Verdict::missing) return;
  const std::size_t index = seen.size();
  seen.add(arena, candidate);
  if (candidate.verdict == Verdict::usable && !has_winner_ && seen.size() > index) {
    has_winner_ = true;
    winner_ = index;
  }
}

void Search::note(Text path, Verdict verdict) {
  Candidate candidate;
  candidate.step = step_;
  candidate.path = path;
  candidate.verdict = verdict;
  consider(candidate);
}

void Search::note_other_major(Text path) {
  // A drop-in of another major is no installation worth naming.
  Candidate candidate;
  candidate.path = path;
  check_file(arena, target, candidate);
  if (candidate.verdict == Verdict::usable || candidate.verdict == Verdict::other_major) {
    note(path, Verdict::other_major);
  }
}

void Search::try_loaded(const os::Module& module, Text path) {
  Candidate candidate;
  candidate.step = step_;
  candidate.path = candidate.real_path = path;
  candidate.is_loaded = true;
  candidate.module = module;
  candidate.module.path = path;
  candidate.verdict = judge(target, candidate.module);
  candidate.module.path = module.path;
  consider(candidate);
}

Verdict Search::try_candidate(Text path) {
  if (is_over() || !tried_.insert(arena, path)) return Verdict::missing;
  Candidate candidate;
  candidate.step = step_;
  candidate.path = path;
  check_file(arena, target, candidate);
  if (candidate.verdict == Verdict::usable && is_of_another_major(candidate)) {
    postponed_.add(arena, candidate);
  } else {
    consider(candidate);
  }
  return candidate.verdict;
}

void Search::try_file(Text path) { try_candidate(path); }

void Search::try_folder(View folder) {
  if (is_over() || folder.empty()) return;
  const Text path = os::path_in(arena, folder, target.soname);
  if (tried_.has(path)) return;
  folders_.add(arena, {folder_of(path), step_});
  try_versioned_file(folder, try_candidate(path));
  for (View rest = target.aliases; !rest.empty() && !is_over();) {
    for (const Text& file : files_named(arena, folder, take_until(rest, " "))) try_candidate(file);
  }
}

// An upgrade that went wrong leaves the library in place and breaks the link to it.
void Search::try_versioned_file(View folder, Verdict of_link) {
  if (is_over() || of_link == Verdict::usable) return;
  if (!target.is_driver) {
    if (of_link != Verdict::dangling) return;
    for (const Text& path : os::newest_first(arena, folder, arena.join(target.soname, "."))) {
      try_candidate(path);
    }
    return;
  }
  // Only the driver that matches the kernel module works, be it the newest or not.
  if (!asked_kernel_) kernel_version_ = os::kernel_module_version(arena);
  asked_kernel_ = true;
  if (kernel_version_.empty() || of_link == Verdict::unreadable) return;
  const Text name = arena.join(os::versions_prefix(arena, target.soname), kernel_version_);
  try_candidate(os::path_in(arena, folder, name));
}

void Search::try_root(View root, bool named_by_user) {
  if (is_over() || !roots_.insert(arena, root)) return;
  const Text path = arena.join(root);
  switch (os::status(path)) {
    case os::Entry::folder: break;
    case os::Entry::missing:
      return note(path, named_by_user ? Verdict::no_folder : Verdict::missing);
    default: return try_file(path);
  }
  try_folder(root);
  for (View rest = os::folders_under_root(arena); !rest.empty();)
    try_folder(os::path_in(arena, root, take_until(rest, " ")));
}

bool Search::is_of_another_major(const Candidate& candidate) const {
  if (!target.shares_soname || pinned) return false;
  const int named = parse::cuda_major_of(candidate.real_path);
  if (named != 0) return named != target.cuda_major;
  // Conda and distributions name no major, but the runtime in the same folder does.
  int beside = 0;
  for (const Text& runtime :
       os::newest_first(arena, folder_of(candidate.path), os::kRuntimePrefix)) {
    beside = parse::cuda_major_of(
        arena.join("cu", slice(name_of(runtime), sizeof os::kRuntimePrefix - 1)));
    if (beside == target.cuda_major) return false;
  }
  return beside != 0;
}

// Only a failed search pays for this: "you have CUDA 12, and this needs 13" is the usual cure.
void Search::look_for_other_majors() {
  ended_ = false;
  for (const auto& [folder, step] : folders_) {
    step_ = step;
    for (View rest = target.other_sonames; !rest.empty();) {
      for (const Text& path : files_named(arena, folder, take_until(rest, " ")))
        note_other_major(path);
    }
  }
}

}  // namespace cudashim
