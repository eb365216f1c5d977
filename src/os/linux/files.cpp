// The layer reaches the kernel through `syscall`, not through a wrapper for each call. The loader
// looks up every imported name in every library at start-up, which is most of what a shim costs a
// process that never calls it. It also lets the search see the files that the loader sees.
#include "os/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "os/linux/modules.hpp"
#include "os/linux/parse/maps.hpp"
#include "system.hpp"

namespace cudashim::os {
namespace {

// The longest line of /proc/self/maps: the kernel spells a line end in a path with four bytes.
constexpr std::size_t kMapsBufferSize = std::size_t{20} << 10;

bool stat_at(long folder, const char* path, struct stat& info, int flags) {
  return syscall(SYS_newfstatat, folder, path, &info, flags) == 0;
}

long open_to_read(Text path) {
  // O_NONBLOCK: opening a pipe that took a file's place would wait for a writer.
  return syscall(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

// To be called right after a system call has failed.
void report_shortage(Arena& arena) {
  if (errno == EMFILE || errno == ENFILE) arena.report(Shortage::descriptors);
  if (errno == ENOMEM || errno == EAGAIN) arena.report(Shortage::memory);
}

// A file or folder that is open for reading, for as long as this lives.
struct Descriptor {
  explicit Descriptor(Text path) : number(open_to_read(path)) {}
  Descriptor(Arena& arena, Text path) : Descriptor(path) {
    if (number < 0) report_shortage(arena);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) syscall(SYS_close, number);
  }

  // 0 at the end and on failure.
  std::size_t read_some(char* buffer, std::size_t size) const {
    while (number >= 0) {
      const long count = syscall(SYS_read, number, buffer, size);
      if (count >= 0) return static_cast<std::size_t>(count);
      if (errno != EINTR) break;
    }
    return 0;
  }

  const long number;  // Negative if it could not be opened.
};

}  // namespace

Text read_link(Arena& arena, const char* path) {
  char target[kLongestPath + 1];
  const long size = syscall(SYS_readlinkat, AT_FDCWD, path, target, sizeof target);
  if (size <= 0 || static_cast<std::size_t>(size) == sizeof target) return {};
  return arena.join(View(target, static_cast<std::size_t>(size)));
}

Text path_in(Arena& arena, View folder, View name) {
  return arena.join(folder, ends_with(folder, "/") ? "" : "/", name);
}

Text native_path(Arena& arena, View path) { return arena.join(path); }

bool is_absolute(View path) { return starts_with(path, "/"); }

Text absolute(Arena& arena, View path) {
  if (path.empty() || is_absolute(path)) return arena.join(path);
  return path_in(arena, read_link(arena, "/proc/self/cwd"), path);
}

// One system call, unless it is a link.
Entry status(Text path) {
  struct stat info = {};
  if (!stat_at(AT_FDCWD, path.c_str(), info, AT_SYMLINK_NOFOLLOW)) {
    if (errno == ENAMETOOLONG) return Entry::too_long;
    return errno == EACCES ? Entry::forbidden : Entry::missing;
  }
  if (S_ISLNK(info.st_mode) && !stat_at(AT_FDCWD, path.c_str(), info, 0)) {
    return errno == EACCES ? Entry::forbidden : Entry::dangling;
  }
  if (S_ISDIR(info.st_mode)) return Entry::folder;
  return S_ISREG(info.st_mode) ? Entry::file : Entry::special;
}

bool exists(Text path) { return syscall(SYS_faccessat, AT_FDCWD, path.c_str(), F_OK) == 0; }

bool is_same_file(Text left, Text right) {
  if (equals(left, right)) return true;
  struct stat a = {};
  struct stat b = {};
  return stat_at(AT_FDCWD, left.c_str(), a, 0) && stat_at(AT_FDCWD, right.c_str(), b, 0) &&
         S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

MappedFile::MappedFile(Arena& arena, Text path) : path_(path), handle_(open_to_read(path)) {
  struct stat info = {};
  if (handle_ < 0 || !stat_at(handle_, "", info, AT_EMPTY_PATH)) {
    report_shortage(arena);
    return;
  }
  const auto size = static_cast<std::size_t>(info.st_size);
  if (size != 0) {
    const long start = syscall(SYS_mmap, 0L, size, long{PROT_READ}, long{MAP_PRIVATE}, handle_, 0L);
    if (start == -1) {
      report_shortage(arena);
      return;
    }
    bytes_ = {reinterpret_cast<const char*>(start), size};
  }
  readable_ = true;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) syscall(SYS_munmap, bytes_.data(), bytes_.size());
  if (handle_ >= 0) syscall(SYS_close, handle_);
}

Text MappedFile::real_path(Arena& arena) const {
  // One call, where realpath makes one for each folder on the way.
  const Text linked =
      read_link(arena, arena.join("/proc/self/fd/", decimal(arena, handle_)).c_str());
  if (ends_with(linked, " (deleted)")) return path_;
  if (starts_with(linked, "/")) return linked;

  char* resolved = realpath(path_.c_str(), nullptr);
  const Text path = resolved != nullptr ? arena.join(resolved) : path_;
  std::free(resolved);
  return path;
}

View read_file(Arena& arena, Text path) {
  const Descriptor file(arena, path);
  if (file.number < 0) return {};
  View text;
  for (std::size_t room = 4096; room <= std::size_t{1} << 20; room *= 4) {
    auto* buffer = static_cast<char*>(arena.allocate(room));
    if (buffer == nullptr) break;
    std::size_t size = text.size();
    if (size != 0) std::memcpy(buffer, text.data(), size);
    while (const std::size_t count = file.read_some(buffer + size, room - size)) size += count;
    text = {buffer, size};
    if (size < room) break;
  }
  return text;
}

// Reads no further than the line that it needs: the kernel's cost is per line.
Text file_mapped_at(Arena& arena, std::uintptr_t address) {
  const Descriptor maps("/proc/self/maps");
  auto* buffer = static_cast<char*>(arena.allocate(kMapsBufferSize));
  if (buffer == nullptr) return {};
  std::size_t size = 0;
  while (const std::size_t count = maps.read_some(buffer + size, kMapsBufferSize - size)) {
    View rest(buffer, size + count);
    while (contains(rest, "\n")) {
      const auto line = parse::mapping(take_until(rest, "\n"));
      if (line && address < line->end) return address >= line->start ? arena.join(line->path) : "";
    }
    size = rest.size() < kMapsBufferSize ? rest.size() : 0;
    if (size != 0) std::memmove(buffer, rest.data(), size);
  }
  return {};
}

List<Text> newest_first(Arena& arena, View folder, View prefix) {
  List<Text> paths;
  const Descriptor listing(arena, arena.join(folder));
  alignas(dirent64) char entries[4096];
  while (listing.number >= 0) {
    const long size = syscall(SYS_getdents64, listing.number, entries, sizeof entries);
    if (size <= 0) break;
    for (const char* next = entries; next < entries + size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(next);
      next += entry->d_reclen;
      const View name = entry->d_name;
      if (name[0] != '.' && starts_with(name, prefix)) {
        add_by_version(arena, paths, path_in(arena, folder, name));
      }
    }
  }
  return paths;
}

}  // namespace cudashim::os
