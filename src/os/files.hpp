// Files and folders.
#pragma once

#include <cstdint>

#include "support/arena.hpp"

namespace cudashim::os {

// With the system's own separators, whichever the parts have. `name` may be several folders deep.
Text path_in(Arena& arena, View folder, View name);
Text native_path(Arena& arena, View path);

bool is_absolute(View path);
Text absolute(Arena& arena, View path);

enum class Entry : std::uint8_t { missing, too_long, forbidden, dangling, folder, file, special };

// What is at `path`, following links.
Entry status(Text path);
bool exists(Text path);
bool is_same_file(Text left, Text right);

// Empty if none of the folders has it.
inline Text first_in(Arena& arena, const List<Text>& folders, View name) {
  for (const Text& folder : folders) {
    const Text path = path_in(arena, folder, name);
    if (exists(path)) return path;
  }
  return {};
}

// Empty if it is no link.
Text read_link(Arena& arena, const char* path);

// A file's bytes, for as long as this lives.
class MappedFile {
 public:
  MappedFile(Arena& arena, Text path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] bool readable() const { return readable_; }
  [[nodiscard]] View bytes() const { return bytes_; }

  // The absolute path without links, or the path as given if that cannot be had.
  Text real_path(Arena& arena) const;

 private:
  Text path_;
  View bytes_;
  std::intptr_t handle_;
  bool readable_ = false;
};

// The first MiB of a file, also of one that cannot be mapped.
View read_file(Arena& arena, Text path);

// The paths in `folder` whose names start with `prefix`, highest version first.
List<Text> newest_first(Arena& arena, View folder, View prefix);

}  // namespace cudashim::os
