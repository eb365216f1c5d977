// Between Windows' UTF-16 and our UTF-8. A file's name may hold half a surrogate pair, which the
// system's own conversion would lose; here it is kept as three bytes, as Python keeps it.
#pragma once

#include <string_view>

#include "support/arena.hpp"

namespace cudashim::parse {

Text to_utf8(Arena& arena, std::u16string_view wide);

// Ends with a NUL. Null if `text` is no UTF-8, or memory has run out.
const char16_t* to_utf16(Arena& arena, View text);

}  // namespace cudashim::parse
