#include "os/sonames.hpp"

#include "parse/paths.hpp"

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
  const View rest = parse::without_hashes(slice(name, base));
  return is_pattern ? !starts_with(rest, "-") : equals_ignoring_case(rest, kSuffix);
}

}  // namespace cudashim::os
