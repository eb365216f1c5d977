// One search for one library. It has three parts, and none of them calls back into it:
//   listing  (steps.hpp)    names the places to look, and reads no library;
//   judging  (judging.hpp)  reads the files in a place, and runs none of their code;
//   loading  (loading.hpp)  opens a usable file, with the files that it needs.
#pragma once

#include <cstdint>

#include "search/candidate.hpp"
#include "search/request.hpp"

namespace cudashim {

// A variable that has decided the search.
enum class Override : std::uint8_t { none, disabled, pinned };

// Lives as long as the arena.
struct SearchResult {
  const Candidate* const winner = nullptr;  // Null if nothing usable was found.
  void* const handle = nullptr;             // The loader's, if the goal was to load.
  const Override overridden = Override::none;
  const Shortage shortage = Shortage::none;  // Why it failed, if a later one may succeed.
  const View site = {};  // The first site-packages in which it looked for a wheel.
  const bool knew_import_path = false;
  const List<Candidate> seen = {};  // Every file that was there, in order.
  const List<Text> warnings = {};   // For whoever acts on the result to print.
};

SearchResult search(Arena& arena, const Request& request);

}  // namespace cudashim
