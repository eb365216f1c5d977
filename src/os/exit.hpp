// The order in which libraries are destroyed when the process ends.
#pragma once

#include <cstdint>

#include "os/loader.hpp"

namespace cudashim::os {

// A module that was loaded later than it would have been if it had been linked.
struct LateModule {
  std::uintptr_t start;
  std::uintptr_t end;
  // If not, it may have been used already, and may have registered exit handlers for that use.
  bool is_new;
};

// Asked at exit: whether a module that was loaded after the library uses it.
struct LaterUserCheck {
  bool (*ask)(const void* context, void* handle);
  const void* context;
};

// Arranges for the open library `handle` to be destroyed after the code that uses it. `late` are
// the library and those that it needs. Where the system offers no way, this does nothing.
void destroy_after_users(void* handle, const List<LateModule>& late, LaterUserCheck check);

}  // namespace cudashim::os
