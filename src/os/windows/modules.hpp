// Questions about one loaded module, shared within the Windows layer.
#pragma once

#include <windows.h>

#include "os/windows/parse/pe.hpp"
#include "support/arena.hpp"

namespace cudashim::os {

// A module's run path is its own folder. It is spelt as on Linux, since a name may hold a `;`.
constexpr char kOwnFolder[] = "$ORIGIN";

// The program's for null. The loader's own spelling may have the prefix of a long path.
Text loaders_name_of(Arena& arena, HMODULE module);
Text path_of(Arena& arena, HMODULE module);

// The caller keeps the module from being unloaded.
View bytes_of(HMODULE module);
bool is_shim(HMODULE module);

// The module that holds `address`, or null. Close it afterwards.
HMODULE hold(const void* address);

}  // namespace cudashim::os
