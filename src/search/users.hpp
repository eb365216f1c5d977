// Which modules in the process use a library's shim.
#pragma once

#include "search/target.hpp"

namespace cudashim {

// The loaded module that the loader takes for a dependency of this name, or null.
const os::Module* loaded_as(const List<os::Module>& modules, View name);

// Whether the module has the static form, or needs a shared one.
bool links_shim(const os::Module& module, const Target& target);

// The module that would have made the loader look for the library, had they all been linked
// directly. Null if the shim was opened by name.
const os::Module* first_user(const List<os::Module>& modules, const Target& target);

enum class Users : std::uint8_t { direct, with_ancestors };

// The modules that contain or link a shim of this library, last loaded first. Their ancestors are
// the modules that brought them in.
List<const os::Module*> users_of_shim(Arena& arena, const List<os::Module>& modules,
                                      const Target& target, Users which);

}  // namespace cudashim
