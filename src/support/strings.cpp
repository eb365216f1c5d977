#include "support/strings.hpp"

#include "system.hpp"

namespace cudashim {
namespace {

char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

View take_digits(View& text) {
  while (!text.empty() && text.front() == '0') text.remove_prefix(1);
  std::size_t count = 0;
  while (count < text.size() && is_digit(text[count])) ++count;
  const View digits(text.data(), count);
  text.remove_prefix(count);
  return digits;
}

// find_last_of would call memchr for each character.
std::size_t last_separator(View path) {
  std::size_t end = path.size();
  while (end > 0 && !is_separator(path[end - 1])) --end;
  return end - 1;  // npos if there is none.
}

}  // namespace

View slice(View text, std::size_t start, std::size_t count) {
  if (start >= text.size()) return {};
  const std::size_t left = text.size() - start;
  return {text.data() + start, count < left ? count : left};
}

View take_until(View& rest, View separators) {
  const std::size_t end =
      separators.size() == 1 ? rest.find(separators[0]) : rest.find_first_of(separators);
  const View head = slice(rest, 0, end);
  rest = slice(rest, head.size() + 1);
  return head;
}

View terminated(View bytes) {
  const std::size_t end = bytes.find('\0');
  return end == View::npos ? View() : View(bytes.data(), end);
}

bool equals(View left, View right) { return left == right; }

bool equals_ignoring_case(View left, View right) {
  if (left.size() != right.size()) return false;
  for (std::size_t i = 0; i < left.size(); ++i) {
    if (to_lower(left[i]) != to_lower(right[i])) return false;
  }
  return true;
}

bool starts_with(View text, View prefix) { return equals(slice(text, 0, prefix.size()), prefix); }

bool ends_with(View text, View suffix) {
  return text.size() >= suffix.size() && equals(slice(text, text.size() - suffix.size()), suffix);
}

bool contains(View text, View part) { return text.find(part) != View::npos; }

bool version_less(View left, View right) {
  while (!left.empty() && !right.empty()) {
    if (is_digit(left.front()) && is_digit(right.front())) {
      const View a = take_digits(left);
      const View b = take_digits(right);
      if (a.size() != b.size()) return a.size() < b.size();
      if (!equals(a, b)) return a < b;
      continue;
    }
    if (left.front() != right.front()) return left.front() < right.front();
    left.remove_prefix(1);
    right.remove_prefix(1);
  }
  return left.empty() && !right.empty();
}

bool is_separator(char c) {
  for (const char separator : View(os::kFolderSeparators)) {
    if (c == separator) return true;
  }
  return false;
}

View folder_of(View path) {
  const std::size_t slash = last_separator(path);
  if (slash == View::npos) return {};
  return {path.data(), slash == 0 ? 1 : slash};
}

View name_of(View path) { return slice(path, last_separator(path) + 1); }

}  // namespace cudashim
