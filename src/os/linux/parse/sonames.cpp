#include "os/sonames.hpp"

#include "parse/paths.hpp"

namespace cudashim::os {

View stem_of(View soname) { return slice(soname, 0, soname.find(".so")); }

bool is_same_library(View name, View soname) {
  if (equals(name, soname)) return true;
  const View stem = stem_of(soname);
  if (!starts_with(name, stem)) return false;
  View rest = slice(name, stem.size());
  if (!starts_with(rest, "-")) return false;
  rest = parse::without_hashes(rest);
  const View suffix = slice(soname, stem.size());
  return starts_with(rest, suffix) && (rest.size() == suffix.size() || rest[suffix.size()] == '.');
}

Text versions_prefix(Arena& arena, View soname) { return arena.join(stem_of(soname), ".so."); }

}  // namespace cudashim::os
