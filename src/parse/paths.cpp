#include "parse/paths.hpp"

#include "parse/values.hpp"
#include "system.hpp"

namespace cudashim::parse {
namespace {

constexpr auto kSiteNames = string_array("site-packages", "dist-packages");

// Two digits at the start of `text`, if they can be a CUDA major.
int leading_major(View text) {
  if (text.size() < 2 || text[0] != '1' || !is_digit(text[1])) return 0;
  return 10 + (text[1] - '0');
}

}  // namespace

View without_hashes(View rest) {
  while (starts_with(rest, "-")) {
    const std::size_t end = rest.find_first_not_of("0123456789abcdef", 1);
    if (end < 1 + 8) break;
    rest = slice(rest, end);
  }
  return rest;
}

int cuda_major_of(View path) {
  int major = 0;
  for (View parent; !path.empty();) {
    const View part = take_until(path, os::kFolderSeparators);
    const std::size_t digits = part.find_first_of("0123456789");
    const View word = slice(part, 0, digits);
    if (is_one_of(word.empty() || equals(word, "v") ? parent : word, os::kReleaseFolders)) {
      const int named = leading_major(slice(part, digits));
      if (named != 0) major = named;
    }
    parent = part;
  }
  return major;
}

View site_packages_of(View path) {
  for (; path.size() > 1; path = folder_of(path)) {
    if (is_one_of(name_of(path), kSiteNames)) return path;
  }
  return {};
}

}  // namespace cudashim::parse
