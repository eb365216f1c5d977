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
  Text next() {
    const std::size_t shared = static_cast<unsigned char>(*next_);
    const std::size_t size = shared + std::strlen(next_ + 1);
    std::memmove(name_ + shared, next_ + 1, size - shared + 1);
    next_ += size - shared + 2;
    return {name_, size};
  }

  // Skips that many names, and returns the one after.
  Text after(std::size_t skipped) {
    for (; skipped > 0; --skipped) next();
    return next();
  }

 private:
  const char* next_;
  char name_[256] = {};
};

}  // namespace cudashim
