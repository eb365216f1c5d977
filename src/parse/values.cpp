#include "parse/values.hpp"

namespace cudashim::parse {

View trimmed(View value) {
  // Quotes need not pair up: splitting "/a:/b" leaves one on each entry.
  constexpr View kPadding = " \t\r\n\"'";
  value = slice(value, value.find_first_not_of(kPadding));
  return slice(value, 0, value.find_last_not_of(kPadding) + 1);
}

View next_entry(View& rest, View separators) {
  while (!rest.empty()) {
    const View entry = trimmed(take_until(rest, separators));
    if (!entry.empty()) return entry;
  }
  return {};
}

View without_trailing_slashes(View path) {
  while (path.size() > 1 && is_separator(path.back())) path.remove_suffix(1);
  return path;
}

bool is_one_of(View value, StringList words) {
  for (const Text word : words) {
    if (equals_ignoring_case(word, value)) return true;
  }
  return false;
}

bool means_on(View word) {
  static constexpr auto kWords = string_array("1", "true", "yes", "on", "all");
  return is_one_of(word, kWords);
}

bool means_off(View word) {
  static constexpr auto kWords = string_array("0", "false", "no", "off", "none");
  return is_one_of(word, kWords);
}

View next_word(View& rest) { return next_entry(rest, ",;: \t\n"); }

View next_name(View& rest) {
  const View word = next_word(rest);
  return slice(word, starts_with(word, "+") ? 1 : 0);
}

bool selects(View value, View name) {
  while (!value.empty()) {
    const View entry = next_name(value);
    if (means_on(entry) || equals_ignoring_case(entry, name)) return true;
  }
  return false;
}

View kernel_module_version(View text) {
  View line = take_until(text, "\n");
  while (!line.empty()) {
    const View word = take_until(line, " \t");
    if (contains(word, ".") && word.find_first_not_of("0123456789.") == View::npos) return word;
  }
  return {};
}

}  // namespace cudashim::parse
