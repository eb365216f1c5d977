// The Python interpreter in this process, if there is one.
#pragma once

#include "os/loader.hpp"
#include "support/arena.hpp"

namespace cudashim {

// The folders that it imports packages from, in its own order. Some may be empty or not exist.
// sys.path is not read: that needs the interpreter's lock, which we can neither take nor assume.
List<Text> python_sites(Arena& arena, const List<os::Module>& modules);

}  // namespace cudashim
