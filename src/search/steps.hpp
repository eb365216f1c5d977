// Listing: each step names the places to look. search.cpp has their order.
#pragma once

#include <optional>

#include "search/places.hpp"
#include "search/request.hpp"

namespace cudashim {

// All that a step may use.
struct Scope {
  Arena& arena;
  const Target& target;
  const Request& request;
  const List<os::Module> modules;  // In the process, in the order of loading. The program is first.
  const List<Text> pins;
  const Text driver;  // Its file, if this library comes with the driver and has to match it.
  // Where the loader would have looked. It is asked when a step first needs to know.
  mutable std::optional<os::LoaderPath> search_path = {};
};

Places pinned_by_user(const Scope& scope);
Places already_in_process(const Scope& scope);
Places beside_companion(const Scope& scope);
Places beside_driver(const Scope& scope);
Places on_cudashim_path(const Scope& scope);
Places in_wheels_beside_users(const Scope& scope);
Places in_wheels_of_python(const Scope& scope);
Places named_by_environment(const Scope& scope);
Places in_host_driver_folder(const Scope& scope);
Places in_standard_places(const Scope& scope);

// Where the loader would have looked, had the library been linked.
Places on_loaders_run_path(const Scope& scope);
Places in_loaders_cache(const Scope& scope);
Places in_loaders_defaults(const Scope& scope);

// Run paths that the loader would not have used, such as those of a second user. They come before
// the system's folders only where that takes no copy from the loader's own choice.
Places on_other_run_paths_early(const Scope& scope);
Places on_other_run_paths(const Scope& scope);

}  // namespace cudashim
