// Loading: opening a usable file, together with the files of its installation that it needs.
#pragma once

#include "search/candidate.hpp"
#include "search/request.hpp"

namespace cudashim {

struct Loaded {
  void* handle;          // Null on failure,
  Text error;            // with the loader's own words here.
  bool may_load_lazily;  // Whether a function that it lacks could be all that is wrong with it.
  List<Text> warnings;
};

// Each companion gets a search of its own. `modules` are those that were in the process before.
Loaded load(Arena& arena, const Request& request, const List<os::Module>& modules,
            const Candidate& candidate, bool may_lack_a_function);

// Opens whichever file the loader has for the library's name, after the companions of the one that
// it is expected to have. Returns the handle, or null.
void* load_by_name(Arena& arena, const Request& request, const List<os::Module>& modules,
                   const Candidate& expected);

}  // namespace cudashim
