// Which modules in the process use a library's shim.
#pragma once

#include "search/target.hpp"

namespace cudashim {

// Whether it is or holds a shim whose record says so.
bool has_record_with(const os::Module& module, View key, View value);

// The loaded module that the loader takes for a dependency of this name, or null.
const os::Module* loaded_as(const List<os::Module>& modules, View name);

// The module that would have made the loader look for the library, had they all been linked
// directly. Null if the shim was opened by name.
const os::Module* first_user(Arena& arena, const List<os::Module>& modules, const Target& target);

// Where the loader looks for a name that this code opens.
os::LoaderPath own_search_path(Arena& arena, const List<os::Module>& modules);

enum class Users : std::uint8_t { direct, with_ancestors };

// The modules that contain or link a shim of this library, last loaded first. Their ancestors are
// the modules that brought them in.
List<const os::Module*> users_of_shim(Arena& arena, const List<os::Module>& modules,
                                      const Target& target, Users which);

}  // namespace cudashim
