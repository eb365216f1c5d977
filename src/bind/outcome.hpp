// Running a library's search, and publishing its result to all threads.
#pragma once

#include "bind/library.hpp"

namespace cudashim {

// Searches, loads and publishes. Threads that race each do all of it, and the first result stands.
// Returns the published library's handle, or null.
void* search_and_publish(const Library& library);

// Searches and loads, for one call that comes while the library is still being loaded.
void* search_without_publishing(const Library& library);

// Makes a failed search final, with its warning, or with the abort that CUDASHIM_REQUIRE asks for.
void give_up(const Library& library);

// The latest outcome in words, with "cudashim: " before it. Never null, and never freed.
const char* explanation(const Library& library);

}  // namespace cudashim
