// NVIDIA's libraries open the driver by name, so they would see only the loader's own places.
#pragma once

#include "search/search.hpp"

namespace cudashim {

// The driver, if the library is one that uses it. Otherwise null.
const Target* driver_of(const Target& target);

// Loads the driver if the open library `user` would miss it or get another. Otherwise it is only
// found, and the library loads it when it needs it.
SearchResult provide_driver(Arena& arena, const Target& driver, void* user);

// Why the driver must not be used, if a variable rules out one that the loader would hand over.
// Otherwise empty.
Text why_driver_is_ruled_out(Arena& arena, const Target& driver);

}  // namespace cudashim
