#include "os/names.hpp"

namespace cudashim::os {

View stem_of(View soname) {
  std::size_t size = 0;
  for (; size < soname.size() && soname[size] != '.'; ++size) {
    if (soname[size] == '_' && size + 1 < soname.size() && is_digit(soname[size + 1])) break;
  }
  return slice(soname, 0, size);
}

Text versions_prefix(Arena& arena, View soname) { return arena.join(stem_of(soname), "_"); }

bool is_same_library(View name, View soname) {
  constexpr View kSuffix = ".dll";
  const bool is_pattern = ends_with(soname, "*");
  const std::size_t base = soname.size() - (is_pattern ? 1 : kSuffix.size());
  if (!equals_ignoring_case(slice(name, 0, base), slice(soname, 0, base))) return false;
  View rest = slice(name, base);
  while (starts_with(rest, "-")) {
    const std::size_t end = rest.find_first_not_of("0123456789abcdef", 1);
    if (end < 1 + 8) return false;
    rest = slice(rest, end);
  }
  return is_pattern || equals_ignoring_case(rest, kSuffix);
}

}  // namespace cudashim::os
