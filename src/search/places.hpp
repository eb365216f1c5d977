// The places that the steps list, and what the catalogue says about an installation's layout.
#pragma once

#include <cstdint>

#include "search/target.hpp"

namespace cudashim {

struct Place {
  enum class Kind : std::uint8_t {
    // A root is the library's file, its folder, or the top of an installation.
    named_root,     // By the user, who is told if it does not exist.
    standard_root,  // By the catalogue.
    pattern,  // Of the catalogue. Expanding it takes system calls, so that waits for its turn.
    missing_named_root,
    missing_standard_root,
    folder,
    file,
    module,       // Loaded, and named as the library is in some CUDA major.
    other_major,  // A file with another major's name. It can only help to explain a failure.
  };

  Kind kind;
  Text path;
  const os::Module* module = nullptr;

  [[nodiscard]] bool is_root() const {
    return kind == Kind::named_root || kind == Kind::standard_root;
  }
};

using Places = List<Place>;

void add_places(Arena& arena, Places& places, Place::Kind kind, const List<Text>& paths);

// Adds the file or the folders that a root stands for. None of them is a root.
void add_places_in_root(Arena& arena, Places& places, const Target& target, const Place& root);

// The files in `folder` that are named as the library's other generations.
Places other_majors_in(Arena& arena, const Target& target, View folder);

// What is in `folder` under a name that may end in *, highest version first.
List<Text> files_named(Arena& arena, View folder, View name);

// The roots, or for the driver the folders, that a pattern of the catalogue stands for. Each part
// between slashes has choices, split by |. A choice is a name, a prefix and a *, or a dot for the
// folder before.
Places places_of_pattern(Arena& arena, const Target& target, View pattern);

// The other parts of an installation that is split in several, if `root` is one of them.
List<Text> sibling_roots(Arena& arena, const Target& target, View root);

// The site-packages that `folder` is in, going by the vendors of the library's wheels. Or empty.
View site_of_wheel(const Target& target, View folder);

// The folders in which an installation that has `owner` at `path` keeps `companion`.
List<Text> installation_folders(Arena& arena, const Target& owner, View path,
                                const Target& companion);

}  // namespace cudashim
