// String helpers that never throw. string_view's own substr and compare would pull in libstdc++.
#pragma once

#include <cstddef>
#include <cstring>
#include <optional>
#include <string_view>

namespace cudashim {

using View = std::string_view;

// A view that a NUL follows, so that the system can take it.
class Text : public View {
 public:
  constexpr Text() : View("") {}
  constexpr Text(const char* text) : View(text) {}  // NOLINT(google-explicit-constructor)
  constexpr Text(const char* text, std::size_t size) : View(text, size) {}
  [[nodiscard]] constexpr const char* c_str() const { return data(); }
};

// The bytes from `start` on, `count` at most. Out of range is empty.
View slice(View text, std::size_t start, std::size_t count = View::npos);

// Removes and returns everything before the first of `separators`, and drops that separator.
View take_until(View& rest, View separators);

// The bytes before the first NUL. Without a NUL the string is cut off, and so empty.
View terminated(View bytes);

bool equals(View left, View right);
bool equals_ignoring_case(View left, View right);
bool starts_with(View text, View prefix);
bool ends_with(View text, View suffix);
bool contains(View text, View part);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Orders runs of digits by value, so that cuda-12.10 follows cuda-12.9.
bool version_less(View left, View right);

bool is_separator(char c);
View folder_of(View path);
View name_of(View path);

// A record at `offset`, whatever its alignment, if all of it is there.
template <typename Record>
std::optional<Record> read_at(View bytes, std::size_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(Record)) return std::nullopt;
  Record record;
  std::memcpy(&record, bytes.data() + offset, sizeof record);
  return record;
}

}  // namespace cudashim
