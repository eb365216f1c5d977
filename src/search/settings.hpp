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

// A name in those two variables has to be among `known`, that of a loaded shim, or follow a +.
// Otherwise CUDASHIM_REQUIRE stops the process, and CUDASHIM_DISABLE gets a warning.
void check_names_in_variables(Arena& arena, StringList known);

// CUDASHIM_<NAME>_PATH: with the generation's own name if that is set, else with the library's.
Text pin_variable(Arena& arena, const Target& target);

// The paths in a value that a person typed, with ~ filled in. Never the empty path.
List<Text> typed_paths(Arena& arena, View value);

}  // namespace cudashim
