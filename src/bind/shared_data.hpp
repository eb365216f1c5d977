// The rare variable that a library's users import from it. The loader binds them to the shim's copy
// at start-up. So that copy gets the real value, and the real library is pointed at it too, as if
// the shim had interposed it.
#pragma once

#include <cstddef>

#include "search/search.hpp"

namespace cudashim {

// trampolines.S lays these out. A null address ends the list.
struct SharedVariable {
  void* address;
  std::size_t size;
  const char* name;
};

// Returns a warning for each variable that cannot be shared.
List<Text> share_variables(Arena& arena, const SharedVariable* variables,
                           const SearchResult& result);

}  // namespace cudashim
