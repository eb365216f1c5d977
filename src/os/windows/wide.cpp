#include "os/windows/wide.hpp"

#include "os/files.hpp"
#include "os/windows/parse/unicode.hpp"

namespace cudashim::os {
namespace {

constexpr View kLongPrefix = R"(\\?\)";
constexpr View kLongSharePrefix = R"(\\?\UNC\)";
constexpr std::size_t kLongestPlainPath = MAX_PATH - 13;  // The limit for folders.

}  // namespace

const wchar_t* wide(Arena& arena, View text) {
  if (const char16_t* converted = parse::to_utf16(arena, text)) {
    return reinterpret_cast<const wchar_t*>(converted);
  }
  const int size = static_cast<int>(text.size());
  auto* converted = static_cast<wchar_t*>(arena.allocate((text.size() + 1) * sizeof(wchar_t)));
  if (converted == nullptr) return L"";
  converted[MultiByteToWideChar(CP_ACP, 0, text.data(), size, converted, size)] = 0;
  return converted;
}

Text narrow(Arena& arena, const wchar_t* text) {
  if (text == nullptr) return {};
  const auto size = static_cast<std::size_t>(lstrlenW(text));
  return parse::to_utf8(arena, {reinterpret_cast<const char16_t*>(text), size});
}

const wchar_t* wide_path(Arena& arena, View path) {
  const Text full = absolute(arena, path);
  const wchar_t* plain = wide(arena, full);
  if (static_cast<std::size_t>(lstrlenW(plain)) <= kLongestPlainPath ||
      starts_with(full, kLongPrefix)) {
    return plain;
  }
  if (starts_with(full, R"(\\)")) return wide(arena, arena.join(kLongSharePrefix, slice(full, 2)));
  return wide(arena, arena.join(kLongPrefix, full));
}

Text plain_path(Arena& arena, Text path) {
  if (starts_with(path, kLongSharePrefix)) {
    return arena.join(R"(\\)", slice(path, kLongSharePrefix.size()));
  }
  const View rest = slice(path, kLongPrefix.size());
  const bool has_drive = starts_with(path, kLongPrefix) && starts_with(slice(rest, 1), ":");
  return has_drive ? arena.join(rest) : path;
}

Text system_folder(Arena& arena) { return asked(arena, GetSystemDirectoryW); }

}  // namespace cudashim::os
