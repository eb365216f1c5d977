#include "search/candidate.hpp"

#include "os/files.hpp"
#include "os/sonames.hpp"

namespace cudashim {
namespace {

// In the order of Verdict. One string costs no relocations.
constexpr View kVerdicts =
    "usable=usable\n"
    "missing=not there\n"
    "no-folder=does not exist\n"
    "shim=a cudashim stub\n"
    "link-stub=NVIDIA's link stub\n"
    "other-library=another library\n"
    "other-major=for another CUDA major\n"
    "other-cpu=for another CPU\n"
    "empty=empty file\n"
    "truncated=truncated file\n"
    "not-a-library=not a shared library\n"
    "dangling=dangling link\n"
    "unreadable=not readable\n"
    "too-long=path too long\n"
    "incomplete=a part is missing\n"
    "load-failed=cannot be loaded\n";

View line_for(Verdict verdict) {
  View rest = kVerdicts;
  for (int i = 0; i < static_cast<int>(verdict); ++i) take_until(rest, "\n");
  return take_until(rest, "\n");
}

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

// A plugin that the file names, and would abort without. A mock names none.
View missing_plugin(Arena& arena, const Target& target, const Candidate& candidate, View bytes) {
  for (View rest = target.required_plugins; !rest.empty();) {
    const View plugin = take_until(rest, " ");
    if (os::exists(os::path_in(arena, folder_of(candidate.real_path), plugin))) continue;
    if (os::exists(os::path_in(arena, folder_of(candidate.path), plugin))) continue;
    if (!contains(bytes, os::stem_of(plugin))) continue;
    if (os::NameLookup(arena, candidate.module).file_for(plugin).empty()) return plugin;
  }
  return {};
}

Verdict examine(Arena& arena, const Target& target, Candidate& candidate) {
  Verdict verdict = verdict_of(os::status(candidate.path));
  if (verdict != Verdict::usable) return verdict;

  const os::MappedFile file(candidate.path);
  if (!file.readable()) return Verdict::unreadable;
  if (file.bytes().empty()) return Verdict::empty;
  verdict = verdict_of(os::describe_file(arena, file.bytes(), target.stub, candidate.module));
  if (verdict != Verdict::usable) return verdict;

  candidate.module.path = candidate.real_path = file.real_path(arena);
  if (is_in_stubs_folder(candidate.path)) candidate.module.is_link_stub = true;
  verdict = judge(target, candidate.module);
  if (verdict == Verdict::other_library || verdict == Verdict::other_major) {
    candidate.detail = candidate.module.soname;
  }
  if (verdict != Verdict::usable) return verdict;

  candidate.detail = arena.join(missing_plugin(arena, target, candidate, file.bytes()));
  return candidate.detail.empty() ? Verdict::usable : Verdict::incomplete;
}

}  // namespace

View key_of(Verdict verdict) {
  View line = line_for(verdict);
  return take_until(line, "=");
}

View words_for(Verdict verdict) { return slice(line_for(verdict), key_of(verdict).size() + 1); }

bool is_named(const os::Module& module, const Target& target) {
  return os::is_named(module, target.soname) || is_among(module, target.aliases);
}

bool is_among(const os::Module& module, View names) {
  while (!names.empty()) {
    if (os::is_named(module, take_until(names, " "))) return true;
  }
  return false;
}

Verdict judge(const Target& target, const os::Module& module) {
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

List<Text> files_named(Arena& arena, View folder, View name) {
  if (ends_with(name, "*")) return os::newest_first(arena, folder, slice(name, 0, name.size() - 1));
  List<Text> files;
  const Text path = os::path_in(arena, folder, name);
  if (os::exists(path)) files.add(arena, path);
  return files;
}

void check_file(Arena& arena, const Target& target, Candidate& candidate) {
  candidate.verdict = examine(arena, target, candidate);
}

Text reason_for(Arena& arena, const Candidate& candidate) {
  const char* separator = candidate.detail.empty() ? "" : ": ";
  return arena.join(words_for(candidate.verdict), separator, candidate.detail);
}

}  // namespace cudashim
