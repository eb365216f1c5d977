// Loading: opening a usable file, together with the files of its installation that it needs.
#pragma once

#include "search/candidate.hpp"
#include "search/request.hpp"

namespace cudashim {

struct Loaded {
  void* handle;           // Null on failure,
  Text error;             // with the loader's own words here.
  bool lacks_a_function;  // Whether that is all that is wrong with it.
  List<Text> warnings;
};

// Each companion gets a search of its own. `modules` are those that were in the process before.
Loaded load(Arena& arena, const Request& request, const List<os::Module>& modules,
            const Candidate& candidate, bool may_lack_a_function);

}  // namespace cudashim
