// Loading a library together with the files of its installation that it needs.
#pragma once

#include "search/search.hpp"

namespace cudashim {

// Null on failure, with the loader's own words in `candidate.detail`.
void* load_with_companions(Search& search, Candidate& candidate);

}  // namespace cudashim
