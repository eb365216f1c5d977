// A file that might be the real library, and the checks that come before loading it.
#pragma once

#include <cstdint>

#include "os/loader.hpp"
#include "search/target.hpp"

namespace cudashim {

enum class Verdict : std::uint8_t {
  usable,
  missing,
  no_folder,
  shim,
  link_stub,
  other_library,
  other_major,
  other_cpu,
  empty,
  truncated,
  not_a_library,
  dangling,
  unreadable,
  too_long,
  incomplete,
  load_failed,
};

// The verdict's name in the Python API and in `doctor --json`, and how a message puts it.
View key_of(Verdict verdict);
View words_for(Verdict verdict);

struct Candidate {
  const char* step = "";
  Text path;  // As the step came upon it.
  Text real_path;
  Text detail;
  Verdict verdict = Verdict::missing;
  bool is_loaded = false;
  os::Module module;
};

// What is in `folder` under a name that may end in *, highest version first.
List<Text> files_named(Arena& arena, View folder, View name);

// Whether a module goes by one of the library's names, or by one of a list.
bool is_named(const os::Module& module, const Target& target);
bool is_among(const os::Module& module, View names);

// Reads the file at `candidate.path` and fills in the rest. Runs none of its code.
void check_file(Arena& arena, const Target& target, Candidate& candidate);

// The verdict that a module's own contents give.
Verdict judge(const Target& target, const os::Module& module);

// "empty file", or "cannot be loaded: " and the loader's words.
Text reason_for(Arena& arena, const Candidate& candidate);

}  // namespace cudashim
