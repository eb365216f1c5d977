// NVIDIA's hardware on this machine, and where installers put its software.
#pragma once

#include "support/arena.hpp"

namespace cudashim::os {

bool has_nvidia_device();

// Such as "570.86.15". Empty if the module is not loaded.
View kernel_module_version(Arena& arena);

// The folders under a toolkit's root that may hold libraries, separated by spaces.
Text folders_under_root(Arena& arena);

List<Text> driver_folders(Arena& arena);

// The variables in which installers name one release each, newest first.
List<Text> release_variables(Arena& arena);

// Of every CUDA major, newest first among those that name a version.
List<Text> toolkit_roots(Arena& arena);

}  // namespace cudashim::os
