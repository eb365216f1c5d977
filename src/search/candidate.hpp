// A file that might be the real library, and the verdict on it.
#pragma once

#include <cstdint>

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

// The verdict's name in the Python API and in `doctor --json`.
const char* key_of(Verdict verdict);

struct Candidate {
  const char* step = "";
  Text path = {};       // As the step came upon it.
  Text real_path = {};  // Without links.
  Text detail = {};     // Adds to the verdict, such as the loader's words.
  Verdict verdict = Verdict::missing;
  bool is_loaded = false;
  bool is_on_loaders_path = false;  // The loader itself would come upon it, under this path.
  os::Module module = {};
};

// "empty file", or "cannot be loaded: " and the loader's words.
Text reason_for(Arena& arena, const Target& target, const Candidate& candidate);

}  // namespace cudashim
