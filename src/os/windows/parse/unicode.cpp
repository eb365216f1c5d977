#include "os/windows/parse/unicode.hpp"

#include <cstdint>

namespace cudashim::parse {
namespace {

// Writes four bytes at most, and returns their end.
char* put_utf8(char* out, std::uint32_t point) {
  int more = static_cast<int>(point >= 0x80) + static_cast<int>(point >= 0x800) +
             static_cast<int>(point >= 0x10000);
  *out++ = static_cast<char>(more == 0 ? point : (0xff80U >> more) | (point >> (6 * more)));
  while (more-- > 0) *out++ = static_cast<char>(0x80 | ((point >> (6 * more)) & 0x3f));
  return out;
}

}  // namespace

Text to_utf8(Arena& arena, std::u16string_view wide) {
  auto* text = static_cast<char*>(arena.allocate(3 * wide.size() + 1));
  if (text == nullptr) return {};
  char* next = text;
  for (std::size_t i = 0; i < wide.size(); ++i) {
    std::uint32_t point = wide[i];
    if (point >> 10 == 0x36 && i + 1 < wide.size() && wide[i + 1] >> 10 == 0x37) {
      point = 0x10000 + ((point & 0x3ff) << 10 | (wide[++i] & 0x3ff));
    }
    next = put_utf8(next, point);
  }
  *next = '\0';
  return {text, static_cast<std::size_t>(next - text)};
}

const char16_t* to_utf16(Arena& arena, View text) {
  auto* wide = static_cast<char16_t*>(arena.allocate(2 * text.size() + 2));
  if (wide == nullptr) return nullptr;
  char16_t* next = wide;
  while (!text.empty()) {
    std::uint32_t point = static_cast<unsigned char>(text[0]);
    const std::size_t size = point < 0x80 ? 1 : point < 0xe0 ? 2 : point < 0xf0 ? 3 : 4;
    if (size > text.size()) return nullptr;
    if (size > 1) point &= 0x7fU >> size;
    for (std::size_t i = 1; i < size; ++i) point = point << 6 | (text[i] & 0x3f);
    // Spelling it again refuses every malformed sequence, and so a slash in disguise.
    char again[4];
    if (point > 0x10ffff) return nullptr;
    const auto spelt = static_cast<std::size_t>(put_utf8(again, point) - again);
    if (!equals({again, spelt}, slice(text, 0, size))) return nullptr;
    text.remove_prefix(size);
    if (point >= 0x10000) *next++ = static_cast<char16_t>(0xd7c0 + (point >> 10));
    *next++ = static_cast<char16_t>(point >= 0x10000 ? 0xdc00 | (point & 0x3ff) : point);
  }
  *next = 0;
  return wide;
}

}  // namespace cudashim::parse
