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

// Whether CUDASHIM_REQUIRE has this very word. A plain `1` means the shims in use, and no more.
bool is_named_as_required(Arena& arena, View word);
constexpr char kDeviceKeyword[] = "device";

// One warning in the process if those two variables name a library that is neither among `known`
// nor that of a loaded shim.
void warn_about_unknown_names(Arena& arena, StringList known);

// CUDASHIM_<NAME>_PATH: with the generation's own name if that is set, else with the library's.
Text pin_variable(Arena& arena, const Target& target);

// The paths in a value that a person typed, with ~ filled in. Never the empty path.
List<Text> typed_paths(Arena& arena, View value);

}  // namespace cudashim
