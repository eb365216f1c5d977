#include "locator/locator.hpp"

#include "bind/fork.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/process.hpp"
#include "search/explain.hpp"
#include "search/search.hpp"

using namespace cudashim;

namespace {

void report_candidate(Arena& arena, const Candidate& candidate, const char* kind,
                      cudashim_locator_report report) {
  report(kind, candidate.step, candidate.path.c_str(), candidate.real_path.c_str(),
         arena.join(key_of(candidate.verdict)).c_str(), reason_for(arena, candidate).c_str());
}

}  // namespace

const Target* cudashim_locator_describe(std::size_t index, const char** name, int* cuda_major,
                                        const char** soname) {
  for (const Target* const* entry = kCatalogue; *entry != nullptr; ++entry) {
    if (index-- != 0) continue;
    *name = (*entry)->name;
    *cuda_major = (*entry)->cuda_major;
    *soname = (*entry)->soname;
    return *entry;
  }
  return nullptr;
}

void* cudashim_locator_search(const Target* target, const char* goal,
                              cudashim_locator_report report) {
  const os::CallerStateGuard caller_state;
  Arena arena;
  Search::Goal kind = equals(goal, "survey") ? Search::Goal::survey : Search::Goal::find;
  if (equals(goal, "load")) kind = Search::Goal::load;
  Search search(arena, *target, kind);
  {
    // Not while reporting: the callback waits for Python's lock, which a forking thread holds.
    const LoaderGuard loader_guard(target);
    search.run(equals(goal, "loaded") ? goal : "");
  }
  bool has_reported_winner = false;
  for (const Candidate& candidate : search.seen) {
    const bool wins = !has_reported_winner && candidate.verdict == Verdict::usable;
    has_reported_winner = has_reported_winner || wins;
    report_candidate(arena, candidate, wins ? "winner" : "candidate", report);
  }
  for (const Text& warning : search.warnings) {
    report("warning", "", "", "", "", arena.printable(warning).c_str());
  }
  if (search.disabled) report("disabled", "", "", "", "", "");
  if (search.pinned) report("pinned", "", "", "", "", "");
  report("explanation", "", "", "", "", explain(search).c_str());
  return search.handle;
}

void cudashim_locator_ask_loader(const char* name, cudashim_locator_report report) {
  Arena arena;
  const Text path = os::NameLookup(arena, os::Module()).file_for(name);
  if (!path.empty()) report("file", "", path.c_str(), "", "", "");
}

void cudashim_locator_judge(const Target* target, const char* path,
                            cudashim_locator_report report) {
  Arena arena;
  Candidate candidate;
  candidate.path = path;
  check_file(arena, *target, candidate);
  report_candidate(arena, candidate, "candidate", report);
}

void cudashim_locator_read_links(const char* path, cudashim_locator_report report) {
  if (os::status(path) != os::Entry::file) return;
  Arena arena;
  os::Module module;
  const os::MappedFile file(path);
  const parse::Fault fault = os::describe_file(arena, file.bytes(), {"", "", 0}, module);
  if (fault != parse::Fault::none && fault != parse::Fault::program) return;
  const auto tell = [&](const char* kind, Text text) {
    report(kind, "", "", "", "", text.c_str());
  };
  tell("soname", module.soname);
  tell("rpath", module.rpath);
  tell("runpath", module.runpath);
  for (const Text& need : module.needs) tell("need", need);
  if (module.is_shim) tell("shim", "");
}

void cudashim_locator_machine(cudashim_locator_report report) {
  Arena arena;
  if (os::has_nvidia_device()) report("device", "", "", "", "", "");
  const Text version = arena.join(os::kernel_module_version(arena));
  if (!version.empty()) report("kernel-module", "", "", "", "", version.c_str());
}

// The compiler's start files would define this, and add a constructor.
extern "C" {
void* __dso_handle;  // NOLINT(bugprone-reserved-identifier)
}
