// CUDASHIM_<NAME>_PATH, which pins a library to one copy.
#pragma once

#include "search/target.hpp"

namespace cudashim {

struct Pins {
  List<Text> paths;     // Empty if there is no pin, or if it has to give way to a loaded driver.
  List<Text> warnings;  // About other copies that are loaded already.
};

Pins read_pins(Arena& arena, const Target& target, const List<os::Module>& modules);

}  // namespace cudashim
