// File calls that the parts of the Linux layer share.
//
// The layer reaches the kernel through `syscall`, not through a wrapper for each call. The loader
// looks up every imported name in every library at start-up, which is most of what a shim costs a
// process that never calls it. It also lets the search see the files that the loader sees.
#pragma once

#include "support/arena.hpp"

namespace cudashim::os {

// A file or folder that is open for reading, for as long as this lives.
class Descriptor {
 public:
  explicit Descriptor(Text path);
  Descriptor(Arena& arena, Text path);  // Reports a shortage.
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  // 0 at the end and on failure.
  std::size_t read_some(char* buffer, std::size_t size) const;

  const long number;  // Negative if it could not be opened.
};

bool may_have_subfolders(Text folder);

}  // namespace cudashim::os
