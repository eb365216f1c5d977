#include "os/files.hpp"

#include "os/windows/wide.hpp"

namespace cudashim::os {
namespace {

HANDLE open_path(View path, DWORD access) {
  Arena arena;
  // Shared in every way, so that we never stand in an installer's way; and folders open too.
  return CreateFileW(wide_path(arena, path), access,
                     FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr, OPEN_EXISTING,
                     FILE_FLAG_BACKUP_SEMANTICS, nullptr);
}

DWORD attributes_of(View path) {
  Arena arena;
  return GetFileAttributesW(wide_path(arena, path));
}

bool identify(View path, BY_HANDLE_FILE_INFORMATION& identity) {
  HANDLE file = open_path(path, 0);
  if (file == INVALID_HANDLE_VALUE) return false;
  const bool is_known = GetFileInformationByHandle(file, &identity) != 0;
  CloseHandle(file);
  return is_known;
}

}  // namespace

Text path_in(Arena& arena, View folder, View name) {
  const bool is_closed = !folder.empty() && is_separator(folder.back());
  return native_path(arena, arena.join(folder, is_closed ? "" : "\\", name));
}

Text native_path(Arena& arena, View path) {
  const Text copy = arena.join(path);
  for (char* c = const_cast<char*>(copy.c_str()); *c != '\0'; ++c) {
    if (*c == '/') *c = '\\';
  }
  return copy;
}

// \a and C:a depend on the current directory.
bool is_absolute(View path) {
  if (path.size() < 3) return false;
  return path[1] == ':' ? is_separator(path[2]) : is_separator(path[0]) && is_separator(path[1]);
}

Text absolute(Arena& arena, View path) {
  const wchar_t* given = wide(arena, path);
  return asked(arena, [given](wchar_t* buffer, DWORD size) {
    return GetFullPathNameW(given, size, buffer, nullptr);
  });
}

Entry status(Text path) {
  constexpr std::size_t kLongestPath = 32767;
  if (path.size() > kLongestPath) return Entry::too_long;
  const DWORD attributes = attributes_of(path);
  if (attributes == INVALID_FILE_ATTRIBUTES) {
    return GetLastError() == ERROR_ACCESS_DENIED ? Entry::forbidden : Entry::missing;
  }
  BY_HANDLE_FILE_INFORMATION target;
  if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 && !identify(path, target)) {
    return GetLastError() == ERROR_ACCESS_DENIED ? Entry::forbidden : Entry::dangling;
  }
  return (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? Entry::folder : Entry::file;
}

bool exists(Text path) { return attributes_of(path) != INVALID_FILE_ATTRIBUTES; }

bool is_same_file(Text left, Text right) {
  if (equals_ignoring_case(left, right)) return true;
  BY_HANDLE_FILE_INFORMATION a;
  BY_HANDLE_FILE_INFORMATION b;
  return identify(left, a) && identify(right, b) &&
         a.dwVolumeSerialNumber == b.dwVolumeSerialNumber && a.nFileIndexHigh == b.nFileIndexHigh &&
         a.nFileIndexLow == b.nFileIndexLow;
}

Text read_link(Arena& arena, const char* path) {
  const DWORD attributes = attributes_of(path);
  const bool is_link =
      attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0;
  return is_link ? MappedFile(arena, path).real_path(arena) : Text();
}

MappedFile::MappedFile(Arena& arena, Text path)
    : path_(path), handle_(reinterpret_cast<std::intptr_t>(open_path(path, GENERIC_READ))) {
  auto* file = reinterpret_cast<HANDLE>(handle_);
  LARGE_INTEGER size;
  if (file == INVALID_HANDLE_VALUE || GetFileSizeEx(file, &size) == 0) return;
  if (size.QuadPart != 0) {
    HANDLE mapping = CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr);
    if (mapping == nullptr) return;
    const void* start = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size.QuadPart);
    if (start == nullptr && GetLastError() == ERROR_NOT_ENOUGH_MEMORY)
      arena.report(Shortage::memory);
    CloseHandle(mapping);
    if (start == nullptr) return;
    bytes_ = {static_cast<const char*>(start), static_cast<std::size_t>(size.QuadPart)};
  }
  readable_ = true;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) UnmapViewOfFile(bytes_.data());
  auto* file = reinterpret_cast<HANDLE>(handle_);
  if (file != INVALID_HANDLE_VALUE) CloseHandle(file);
}

Text MappedFile::real_path(Arena& arena) const {
  const Text path = asked(arena, [this](wchar_t* buffer, DWORD size) {
    return GetFinalPathNameByHandleW(reinterpret_cast<HANDLE>(handle_), buffer, size, 0);
  });
  // Some RAM disks and shared folders cannot tell.
  return plain_path(arena, path.empty() ? absolute(arena, path_) : path);
}

View read_file(Arena& arena, Text path) {
  return arena.join(slice(MappedFile(arena, path).bytes(), 0, std::size_t{1} << 20));
}

List<Text> newest_first(Arena& arena, View folder, View prefix) {
  List<Text> paths;
  WIN32_FIND_DATAW entry;
  const Text pattern = path_in(arena, folder, arena.join(prefix, "*"));
  HANDLE listing = FindFirstFileW(wide_path(arena, pattern), &entry);
  if (listing == INVALID_HANDLE_VALUE) return paths;
  do {
    // The system's match is loose: it also takes short names, and "a.*" for "a".
    const Text name = narrow(arena, entry.cFileName);
    if (!starts_with(name, ".") && equals_ignoring_case(slice(name, 0, prefix.size()), prefix)) {
      add_by_version(arena, paths, path_in(arena, folder, name));
    }
  } while (FindNextFileW(listing, &entry) != 0);
  FindClose(listing);
  return paths;
}

}  // namespace cudashim::os
