#include "bind/packed_names.hpp"

namespace cudashim {

Text PackedNames::next() {
  const std::size_t shared = static_cast<unsigned char>(*next_);
  const std::size_t size = shared + std::strlen(next_ + 1);
  std::memmove(name_ + shared, next_ + 1, size - shared + 1);
  next_ += size - shared + 2;
  return {name_, size};
}

Text PackedNames::after(std::size_t skipped) {
  for (; skipped > 0; --skipped) next();
  return next();
}

}  // namespace cudashim
