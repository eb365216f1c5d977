// The CUDASHIM_* variables, and the messages that they govern.
#pragma once

#include <cstdint>

#include "search/target.hpp"
#include "support/arena.hpp"

namespace cudashim {

enum class Level : std::uint8_t { off, warn, debug };

Level log_level(Arena& arena);

// Prints one line if CUDASHIM_LOG allows `level`. Level::off always prints.
void log(Arena& arena, Level level, View message);

bool is_disabled(Arena& arena, const Target& target);
bool is_required(Arena& arena, const Target& target);

// CUDASHIM_<NAME>_PATH.
Text pin_variable(Arena& arena, const Target& target);

// The paths in a value that a person typed, with ~ filled in. Never the empty path.
List<Text> typed_paths(Arena& arena, View value);

}  // namespace cudashim
