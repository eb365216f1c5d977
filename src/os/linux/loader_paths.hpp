// What the files about the loader's paths share.
#pragma once

#include "support/arena.hpp"

namespace cudashim::os {

// The value that the loader saw. It reads its variables once.
View variable_at_start(Arena& arena, const char* name);

// The default folders of all common distributions.
List<Text> usual_default_folders(Arena& arena);

// Files of the loader's cache, in the order in which it prefers them on this CPU.
List<Text> in_order_for_cpu(Arena& arena, const List<Text>& files);

}  // namespace cudashim::os
