// Files and folders.
#pragma once

#include <cstdint>

#include "support/arena.hpp"

namespace cudashim::os {

constexpr std::size_t kLongestPath = 4095;

enum class Entry : std::uint8_t { missing, too_long, forbidden, dangling, folder, file, special };

struct Status {
  Entry entry = Entry::missing;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
};

// What is at `path`, following links. One system call, unless it is a link.
Status status(Text path);
bool exists(Text path);
bool is_same_file(Text left, Text right);

// Empty if it is no link.
Text read_link(Arena& arena, const char* path);

// A file's bytes, for as long as this lives.
class MappedFile {
 public:
  explicit MappedFile(Text path);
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

// The first MiB of a file that cannot be mapped, such as those in /proc.
View read_file(Arena& arena, Text path);

// The paths in `folder` whose names start with `prefix`, highest version first.
List<Text> newest_first(Arena& arena, View folder, View prefix);

}  // namespace cudashim::os
