// A finished search in words.
#pragma once

#include "search/search.hpp"

namespace cudashim {

// One line: the file in use, or the cause of its absence and the cure.
Text explain(Arena& arena, const Target& target, const SearchResult& result);

// Whether a failed search is a fault to speak up about, not just a machine without CUDA.
bool deserves_warning(const SearchResult& result);

}  // namespace cudashim
