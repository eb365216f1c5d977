// A shim's function names. They are sorted, and each is stored as the length that it shares with
// the one before, the rest, and a NUL: a third of the bytes.
#pragma once

#include <cstddef>

#include "support/strings.hpp"

namespace cudashim {

class Names {
 public:
  explicit Names(const char* packed) : next_(packed) {}

  // Good until the next call.
  Text next();
  Text after(std::size_t skipped);

 private:
  const char* next_;
  char name_[256] = {};
};

}  // namespace cudashim
