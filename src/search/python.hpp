// The Python interpreter in this process, if there is one.
#pragma once

#include "os/loader.hpp"
#include "support/arena.hpp"

namespace cudashim {

// The folders that it imports packages from, in its own order. Some may be empty or not exist.
// They are sys.path where that can be read, and else are worked out as Python does at its start.
List<Text> python_sites(Arena& arena, const List<os::Module>& modules);

}  // namespace cudashim
