#include "search/judging.hpp"

#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/sonames.hpp"
#include "parse/paths.hpp"
#include "search/users.hpp"
#include "system.hpp"

namespace cudashim {
namespace {

Verdict verdict_of(os::Entry entry) {
  switch (entry) {
    case os::Entry::missing: return Verdict::missing;
    case os::Entry::too_long: return Verdict::too_long;
    case os::Entry::forbidden: return Verdict::unreadable;
    case os::Entry::dangling: return Verdict::dangling;
    case os::Entry::file: return Verdict::usable;
    default: return Verdict::not_a_library;
  }
}

Verdict verdict_of(parse::Fault fault) {
  switch (fault) {
    case parse::Fault::none: return Verdict::usable;
    case parse::Fault::truncated: return Verdict::truncated;
    case parse::Fault::other_cpu: return Verdict::other_cpu;
    default: return Verdict::not_a_library;
  }
}

bool is_in_stubs_folder(View path) { return equals(name_of(folder_of(path)), "stubs"); }

// The verdict that a module's own contents give.
Verdict verdict_on_module(const Target& target, const os::Module& module) {
  if (module.is_shim) return Verdict::shim;
  os::Module inside;  // Whatever its file is called.
  inside.soname = module.soname;
  if (!module.soname.empty() && !is_named(inside, target)) {
    if (equals_ignoring_case(os::stem_of(module.soname), os::stem_of(target.soname))) {
      return Verdict::other_major;
    }
    if (!is_named(module, target)) return Verdict::other_library;
  }
  return module.is_link_stub || is_in_stubs_folder(module.path) ? Verdict::link_stub
                                                                : Verdict::usable;
}

bool loader_finds_real(Arena& arena, const Candidate& opener, View name) {
  const Text path = os::file_for_name(arena, opener.module, name);
  if (path.empty()) return false;
  os::Module module;
  os::describe_file(arena, os::MappedFile(arena, path).bytes(), {}, module);
  return !module.is_shim;
}

bool has_plugin(Arena& arena, const Candidate& candidate, View plugin) {
  return os::exists(os::path_in(arena, folder_of(candidate.real_path), plugin)) ||
         os::exists(os::path_in(arena, folder_of(candidate.path), plugin)) ||
         loader_finds_real(arena, candidate, plugin);
}

// A plugin that the file names, and would abort without. A mock names none.
Text missing_plugin(Arena& arena, const Target& target, const Candidate& candidate,
                    const List<os::Module>& modules) {
  for (const Text entry : target.required_plugins) {
    View choices = entry;
    const View usual = take_until(choices, "|");
    // Another choice that is loaded says nothing: it may be a part of a whole copy elsewhere.
    const os::Module* loaded = loaded_as(modules, usual);
    bool is_there = (loaded != nullptr && !loaded->is_shim) || has_plugin(arena, candidate, usual);
    while (!is_there && !choices.empty()) {
      is_there = has_plugin(arena, candidate, take_until(choices, "|"));
    }
    if (is_there) continue;
    const os::MappedFile file(arena, candidate.real_path);  // A loaded one may be deleted.
    if (!file.readable() || contains(file.bytes(), os::stem_of(usual))) return arena.join(usual);
  }
  return {};
}

// Fills in the candidate from the file at its path.
Verdict examine(Arena& arena, const Target& target, Candidate& candidate) {
  Verdict verdict = verdict_of(os::status(candidate.path));
  if (verdict != Verdict::usable) return verdict;

  const os::MappedFile file(arena, candidate.path);
  if (!file.readable()) return Verdict::unreadable;
  if (file.bytes().empty()) return Verdict::empty;
  verdict = verdict_of(os::describe_file(arena, file.bytes(), target.stub, candidate.module));
  if (verdict != Verdict::usable) return verdict;

  candidate.module.path = candidate.real_path = file.real_path(arena);
  if (is_in_stubs_folder(candidate.path)) candidate.module.is_link_stub = true;
  verdict = verdict_on_module(target, candidate.module);
  if (verdict == Verdict::other_library || verdict == Verdict::other_major) {
    candidate.detail = candidate.module.soname;
  }
  return verdict;
}

void check_plugins(Arena& arena, const Target& target, Candidate& candidate,
                   const List<os::Module>& modules) {
  if (candidate.verdict != Verdict::usable) return;
  candidate.detail = missing_plugin(arena, target, candidate, modules);
  if (!candidate.detail.empty()) candidate.verdict = Verdict::incomplete;
}

Candidate with_verdict(Text path, Verdict verdict) { return {.path = path, .verdict = verdict}; }

Candidate judge_module(Arena& arena, const Target& target, const os::Module& module,
                       const List<os::Module>& modules) {
  if (!is_named(module, target)) return with_verdict(module.path, Verdict::other_major);
  const Text path = module.is_shim ? module.path : os::true_path(arena, module);
  Candidate candidate = {.path = path, .real_path = path, .is_loaded = true, .module = module};
  os::Module as_mapped = module;
  as_mapped.path = path;
  candidate.verdict = verdict_on_module(target, as_mapped);
  check_plugins(arena, target, candidate, modules);
  return candidate;
}

}  // namespace

bool is_named(const os::Module& module, const Target& target) {
  return os::is_named(module, target.soname) || is_among(module, target.aliases);
}

bool is_among(const os::Module& module, StringList names) {
  for (const Text name : names) {
    if (os::is_named(module, name)) return true;
  }
  return false;
}

bool is_real(const os::Module& module, const Target& target) {
  return is_named(module, target) && verdict_on_module(target, module) == Verdict::usable;
}

Candidate judge_file(Arena& arena, const Target& target, Text path,
                     const List<os::Module>& modules) {
  Candidate candidate = with_verdict(path, Verdict::missing);
  candidate.verdict = examine(arena, target, candidate);
  check_plugins(arena, target, candidate, modules);
  return candidate;
}

const List<Candidate>& Judge::candidates_at(const Place& place) {
  const auto add = [&](Verdict why) { candidates_.add(arena_, with_verdict(place.path, why)); };
  candidates_.clear();
  switch (place.kind) {
    case Place::Kind::folder: add_folder(place.path); break;
    case Place::Kind::file: add_file(place.path); break;
    case Place::Kind::module:
      candidates_.add(arena_, judge_module(arena_, target_, *place.module, modules_));
      break;
    case Place::Kind::other_major: {
      // Another major's drop-in or broken file is no installation worth naming.
      const Verdict verdict = judge_file(arena_, target_, place.path).verdict;
      if (verdict == Verdict::usable || verdict == Verdict::other_major) add(Verdict::other_major);
      break;
    }
    case Place::Kind::missing_named_root: add(Verdict::no_folder); break;
    default: add(Verdict::missing);
  }
  return candidates_;
}

void Judge::add_file(Text path) {
  if (judged_.insert(arena_, path))
    candidates_.add(arena_, judge_file(arena_, target_, path, modules_));
}

void Judge::add_folder(View folder) {
  if (folder.empty()) return;
  add_file(os::path_in(arena_, folder, target_.soname));
  if (candidates_.empty()) return;
  for (const Text& path : versioned_files(folder, candidates_[0].verdict)) add_file(path);
  for (const Text alias : target_.aliases) {
    for (const Text& path : files_named(arena_, folder, alias)) add_file(path);
  }
}

// An upgrade that went wrong leaves the library in place, and breaks the link that has its SONAME.
List<Text> Judge::versioned_files(View folder, Verdict of_link) {
  if (!target_.is_driver) {
    if (of_link != Verdict::dangling) return {};
    return os::newest_first(arena_, folder, arena_.join(target_.soname, "."));
  }
  if (of_link == Verdict::usable || of_link == Verdict::unreadable) return {};
  // Only the driver that matches the kernel module works, be it the newest or not.
  if (!kernel_module_version_) kernel_module_version_ = os::kernel_module_version(arena_);
  List<Text> files;
  if (kernel_module_version_->empty()) return files;
  const Text name =
      arena_.join(os::versions_prefix(arena_, target_.soname), *kernel_module_version_);
  files.add(arena_, os::path_in(arena_, folder, name));
  return files;
}

bool Judge::suits_another_major(const Candidate& candidate) const {
  if (!target_.shares_soname || candidate.verdict != Verdict::usable || candidate.is_loaded)
    return false;
  const int named = parse::cuda_major_of(candidate.real_path);
  if (named != 0) return named != target_.cuda_major;
  // Conda and distributions name no major, but the runtime in the same folder does.
  int beside = 0;
  for (const Text& runtime :
       os::newest_first(arena_, folder_of(candidate.path), os::kRuntimePrefix)) {
    beside = parse::cuda_major_of(
        arena_.join("cu", slice(name_of(runtime), sizeof os::kRuntimePrefix - 1)));
    if (beside == target_.cuda_major) return false;
  }
  return beside != 0;
}

}  // namespace cudashim
