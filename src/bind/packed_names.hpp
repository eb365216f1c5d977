// A shim's function names. They are sorted, and each is stored as the length that it shares with
// the one before, the rest, and a NUL: a third of the bytes.
#pragma once

#include <cstddef>

#include "support/strings.hpp"

namespace cudashim {

class PackedNames {
 public:
  explicit PackedNames(const char* packed) : next_(packed) {}

  // The text is overwritten by the next call.
  Text next();
  // Skips that many names, and returns the one after.
  Text after(std::size_t skipped);

 private:
  const char* next_;
  char name_[256] = {};
};

}  // namespace cudashim
