// Judging: reading the files in a place, without running any of their code.
#pragma once

#include <optional>

#include "search/candidate.hpp"
#include "search/places.hpp"

namespace cudashim {

// Whether a module goes by one of the library's names, or by one of a list.
bool is_named(const os::Module& module, const Target& target);
bool is_among(const os::Module& module, StringList names);

// Whether a loaded module is a usable copy of the library: no shim, and no link stub.
bool is_real(const os::Module& module, const Target& target);

// `modules` are those in the process, which may supply a part that the file needs.
Candidate judge_file(Arena& arena, const Target& target, Text path,
                     const List<os::Module>& modules = {});

// Judges for one search, and remembers the files that it has judged.
class Judge {
 public:
  Judge(Arena& arena, const Target& target, const List<os::Module>& modules)
      : arena_(arena), target_(target), modules_(modules) {}

  // Those that are new, the preferred one first. `place` is no root. The next call
  // overwrites the list, as a search may visit thousands of folders.
  const List<Candidate>& candidates_at(const Place& place);

  // Whether a usable file seems to belong to another CUDA major that has the same SONAME.
  [[nodiscard]] bool suits_another_major(const Candidate& candidate) const;

 private:
  void add_file(Text path);
  void add_folder(View folder);
  List<Text> versioned_files(View folder, Verdict of_link);

  Arena& arena_;
  const Target& target_;
  const List<os::Module>& modules_;
  List<Candidate> candidates_;
  StringSet judged_;
  std::optional<View> kernel_module_version_;
};

}  // namespace cudashim
