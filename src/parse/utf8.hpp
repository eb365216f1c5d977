// Spelling a code point in UTF-8.
#pragma once

#include <cstdint>

namespace cudashim::parse {

// Writes four bytes at most, and returns their end.
inline char* put_utf8(char* out, std::uint32_t point) {
  int more = static_cast<int>(point >= 0x80) + static_cast<int>(point >= 0x800) +
             static_cast<int>(point >= 0x10000);
  *out++ = static_cast<char>(more == 0 ? point : (0xff80U >> more) | (point >> (6 * more)));
  while (more-- > 0) *out++ = static_cast<char>(0x80 | ((point >> (6 * more)) & 0x3f));
  return out;
}

}  // namespace cudashim::parse
