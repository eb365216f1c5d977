// The steps of the search. search.cpp has their order, and docs/search.md the same table in words.
#pragma once

#include "search/search.hpp"

namespace cudashim {

void pinned_by_user(Search& search);
void already_in_process(Search& search);
void beside_companion(Search& search);
void on_cudashim_path(Search& search);
void in_wheels(Search& search);
void on_run_path(Search& search);
void named_by_environment(Search& search);
void known_to_the_loader(Search& search);
void in_standard_places(Search& search);

// The modules that contain or link a shim of this library, and those that brought them in.
List<const os::Module*> users_of_shim(Search& search, bool with_ancestors);

// The folders in which an installation that has `library` keeps `companion`.
void add_installation(Arena& arena, View library, const Target& companion, List<Text>& folders);

}  // namespace cudashim
