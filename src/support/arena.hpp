// Memory for one search, freed together. Running out is a state to ask about, never a crash.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "support/strings.hpp"

namespace cudashim {

// What the process has run out of. It may well have enough again later.
enum class Shortage : std::uint8_t { none, memory, descriptors };

class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // Null once memory has run out.
  void* allocate(std::size_t size);

  // The parts, one after another. Empty once memory has run out.
  template <typename... Parts>
  __attribute__((always_inline)) Text join(const Parts&... parts) {
    return join_parts(Part(parts)...);
  }

  // `text` with control characters spelt as \xNN, so that a path cannot forge a line of a log.
  Text printable(View text);

  // Whatever works in this arena reports here what it lacked, since its result is then incomplete.
  void report(Shortage shortage) {
    if (shortage_ == Shortage::none) shortage_ = shortage;
  }
  [[nodiscard]] Shortage shortage() const { return exhausted_ ? Shortage::memory : shortage_; }

 private:
  // One word per argument keeps the many calls of join small: a C string, or a tagged View*.
  class Part {
   public:
    explicit Part(const char* text) : bits_(reinterpret_cast<std::uintptr_t>(text)) {}
    explicit Part(const View& view) : bits_(~reinterpret_cast<std::uintptr_t>(&view)) {}
    [[nodiscard]] View view() const;

   private:
    std::uintptr_t bits_;
  };
  struct Block {
    Block* previous;
  };

  // There is one copy for each number of parts, which callers pass in registers.
  template <typename... Parts>
  __attribute__((noinline)) Text join_parts(Parts... parts) {
    const Part list[] = {parts...};
    return concatenate(list, sizeof...(parts));
  }
  Text concatenate(const Part* parts, std::size_t count);

  Block* newest_ = nullptr;
  char* next_ = nullptr;
  std::size_t left_ = 0;
  bool exhausted_ = false;
  Shortage shortage_ = Shortage::none;
};

// The untyped half of List, so that its code exists once.
class RawList {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  // Keeps the memory, for new items to overwrite the old.
  void clear() { size_ = 0; }

 protected:
  void append(Arena& arena, const void* item, std::size_t item_size);

  void* items_ = nullptr;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = 0;
};

// A growing array in an arena. Growing leaves the old items in place, so references stay good.
template <typename Item>
class List : public RawList {
  static_assert(std::is_trivially_copyable_v<Item>);

 public:
  // NOLINTNEXTLINE(bugprone-sizeof-expression): an item may be a pointer.
  void add(Arena& arena, const Item& item) { append(arena, &item, sizeof(Item)); }
  void add_all(Arena& arena, const List& others) {
    for (const Item& item : others) add(arena, item);
  }
  [[nodiscard]] Item* begin() const { return static_cast<Item*>(items_); }
  [[nodiscard]] Item* end() const { return begin() + size_; }
  Item& operator[](std::size_t index) const { return begin()[index]; }
};

Text decimal(Arena& arena, std::uint64_t number);

// Keeps a short list in order, highest version first.
void add_by_version(Arena& arena, List<Text>& list, Text text);

// A set of strings that outlive it, in an arena.
class StringSet {
 public:
  // Whether `text` was new.
  bool insert(Arena& arena, View text);
  [[nodiscard]] bool has(View text) const;

 private:
  [[nodiscard]] View& place_of(View text) const;

  View* places_ = nullptr;
  std::size_t capacity_ = 0;
  std::size_t size_ = 0;
};

}  // namespace cudashim
