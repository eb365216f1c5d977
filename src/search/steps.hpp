// Listing: each step names the places to look. search.cpp has their order.
#pragma once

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
};

Places pinned_by_user(const Scope& scope);
Places already_in_process(const Scope& scope);
Places beside_companion(const Scope& scope);
Places on_cudashim_path(const Scope& scope);
Places in_wheels_beside_users(const Scope& scope);
Places in_wheels_of_python(const Scope& scope);
Places on_rpaths(const Scope& scope);
Places on_library_path(const Scope& scope);
Places on_runpaths(const Scope& scope);
Places named_by_environment(const Scope& scope);
Places in_host_driver_folder(const Scope& scope);
Places known_to_the_loader(const Scope& scope);
Places in_standard_places(const Scope& scope);

}  // namespace cudashim
