// Running a library's search, and publishing its result to all threads.
#pragma once

#include "bind/library.hpp"

namespace cudashim {

struct Attempt {
  void* handle;     // The published library's, or null.
  bool is_passing;  // It failed for lack of memory or descriptors.
};

// Searches, loads and publishes. Threads that race each do all of it, and the first result stands.
Attempt search_and_publish(const Library& library);

// Searches and loads, for one call that comes while the library is still being loaded.
void* search_without_publishing(const Library& library);

// Prints the explanation of a failed search, if it is one that the user would want to hear of.
void warn_of_failure(const Library& library);

// The latest outcome in words, with "cudashim: " before it. Never null, and never freed.
const char* explanation(const Library& library);

}  // namespace cudashim
