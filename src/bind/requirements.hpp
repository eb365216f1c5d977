// What a first call needs beyond its own library: the driver, and what CUDASHIM_REQUIRE asks for.
#pragma once

#include "bind/library.hpp"

namespace cudashim {

// To be called before the first call reaches the real library `handle`, or its fallback if that is
// null. It provides the driver to a library that uses one, and returns only if every requirement
// is met.
void prepare_first_call(const Library& library, void* handle);

}  // namespace cudashim
