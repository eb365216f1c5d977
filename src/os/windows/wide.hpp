// Passing text to and from Windows.
#pragma once

#include <windows.h>

#include "support/arena.hpp"

namespace cudashim::os {

// Never null. What is no UTF-8 is taken to be in the system's code page, as C programs have it.
const wchar_t* wide(Arena& arena, View text);
Text narrow(Arena& arena, const wchar_t* text);

// Absolute, and with the prefix that lifts the limit of 260 characters if it needs that.
const wchar_t* wide_path(Arena& arena, View path);

// Without that prefix.
Text plain_path(Arena& arena, Text path);

// The answer of `ask(buffer, size)`, which returns 0 on failure and `size` or more if it needs
// more.
template <typename Ask>
Text asked(Arena& arena, Ask ask) {
  for (DWORD size = MAX_PATH; size < DWORD{1} << 24;) {
    auto* buffer = static_cast<wchar_t*>(arena.allocate(size * sizeof(wchar_t)));
    const DWORD length = buffer != nullptr ? ask(buffer, size) : 0;
    if (length == 0) break;
    if (length < size) return narrow(arena, buffer);
    size = 2 * length;
  }
  return {};
}

Text system_folder(Arena& arena);

}  // namespace cudashim::os
