// NVIDIA's hardware on this machine, and what the catalogue's folders depend on.
#pragma once

#include "support/arena.hpp"
#include "support/string_list.hpp"

namespace cudashim::os {

bool has_nvidia_device();

// Such as "570.86.15". Empty if the module is not loaded.
View kernel_module_version(Arena& arena);

// The folders under a toolkit's root that are named after the CPU.
StringList toolkit_targets();

// The folder that the catalogue's standard places start from: / or Program Files.
Text top_of_standard_places(Arena& arena);

// The variables in which installers name one release each, newest first.
List<Text> release_variables(Arena& arena);

}  // namespace cudashim::os
