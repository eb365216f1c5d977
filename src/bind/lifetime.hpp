// Keeping the real library alive for as long as a linked one would be.
#pragma once

#include "search/search.hpp"

namespace cudashim {

// To be called right after the search has loaded the library, before any call reaches it.
void keep_alive_for_users(Arena& arena, const Target& target, const SearchResult& result);

}  // namespace cudashim
