#include "support/arena.hpp"

#include <cstdlib>

namespace cudashim {
namespace {

constexpr std::size_t kBlockSize = 8192;

// How many bytes at the start of `text` a terminal or a log reader would act on.
std::size_t control_length(View text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x20 || first == 0x7f) return 1;
  if (first == 0xc2 && text.size() > 1 && (text[1] & 0xe0) == 0x80) return 2;  // U+0080 to U+009F
  if (first != 0xe2) return 0;
  return starts_with(text, "\xe2\x80\xa8") || starts_with(text, "\xe2\x80\xa9") ? 3 : 0;
}

}  // namespace

Arena::~Arena() {
  while (newest_ != nullptr) {
    Block* block = newest_;
    newest_ = block->previous;
    std::free(block);
  }
}

void* Arena::allocate(std::size_t size) {
  if (exhausted_) return nullptr;
  size = (size + alignof(Block) - 1) & ~(alignof(Block) - 1);
  if (size > left_) {
    const std::size_t room = size > kBlockSize ? size : kBlockSize;
    auto* block = static_cast<Block*>(std::malloc(sizeof(Block) + room));
    if (block == nullptr) {
      exhausted_ = true;
      return nullptr;
    }
    block->previous = newest_;
    newest_ = block;
    next_ = reinterpret_cast<char*>(block + 1);
    left_ = room;
  }
  left_ -= size;
  next_ += size;
  return next_ - size;
}

View Arena::Part::view() const {
  // A process's addresses lie in the lower half, so the top bit tells the two kinds apart.
  if (static_cast<std::intptr_t>(bits_) < 0) return *reinterpret_cast<const View*>(~bits_);
  return reinterpret_cast<const char*>(bits_);
}

Text Arena::concatenate(const Part* parts, std::size_t count) {
  std::size_t size = 0;
  for (std::size_t i = 0; i < count; ++i) size += parts[i].view().size();
  auto* text = static_cast<char*>(allocate(size + 1));
  if (text == nullptr) return {};
  char* next = text;
  for (std::size_t i = 0; i < count; ++i) {
    const View part = parts[i].view();
    if (!part.empty()) std::memcpy(next, part.data(), part.size());
    next += part.size();
  }
  *next = '\0';
  return {text, size};
}

Text Arena::printable(View text) {
  auto* out = static_cast<char*>(allocate(4 * text.size() + 1));
  if (out == nullptr) return {};
  std::size_t size = 0;
  for (std::size_t to_escape = 0; !text.empty(); text.remove_prefix(1)) {
    if (to_escape == 0) to_escape = control_length(text);
    if (to_escape == 0) {
      out[size++] = text[0];
      continue;
    }
    --to_escape;
    const auto byte = static_cast<unsigned char>(text[0]);
    out[size++] = '\\';
    out[size++] = 'x';
    out[size++] = "0123456789abcdef"[byte >> 4];
    out[size++] = "0123456789abcdef"[byte & 15];
  }
  out[size] = '\0';
  return {out, size};
}

void RawList::append(Arena& arena, const void* item, std::size_t item_size) {
  if (size_ == capacity_) {
    const std::uint32_t capacity = size_ == 0 ? 1 : 2 * size_;
    void* larger = capacity > size_ ? arena.allocate(capacity * item_size) : nullptr;
    if (larger == nullptr) return;
    if (size_ != 0) std::memcpy(larger, items_, size_ * item_size);
    items_ = larger;
    capacity_ = capacity;
  }
  std::memcpy(static_cast<char*>(items_) + size_++ * item_size, item, item_size);
}

Text decimal(Arena& arena, std::uint64_t number) {
  char digits[21] = {};
  char* first = digits + sizeof digits - 1;
  do {
    *--first = static_cast<char>('0' + number % 10);
  } while ((number /= 10) != 0);
  return arena.join(first);
}

void add_by_version(Arena& arena, List<Text>& list, Text text) {
  std::size_t place = list.size();
  list.add(arena, text);
  if (list.size() == place) return;
  for (; place > 0 && version_less(list[place - 1], text); --place) list[place] = list[place - 1];
  list[place] = text;
}

View& StringSet::place_of(View text) const {
  std::uint64_t hash = 0;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x9e3779b97f4a7c15;
  for (hash >>= 32;; ++hash) {
    View& place = places_[hash & (capacity_ - 1)];
    if (place.empty() || equals(place, text)) return place;
  }
}

bool StringSet::has(View text) const { return capacity_ != 0 && !place_of(text).empty(); }

bool StringSet::insert(Arena& arena, View text) {
  if (text.empty() || has(text)) return false;
  if (2 * size_ >= capacity_) {
    const StringSet old = *this;
    const std::size_t capacity = capacity_ == 0 ? 64 : 2 * capacity_;
    auto* places = static_cast<View*>(arena.allocate(capacity * sizeof(View)));
    if (places == nullptr) return false;
    for (std::size_t i = 0; i < capacity; ++i) places[i] = View();
    places_ = places;
    capacity_ = capacity;
    for (std::size_t i = 0; i < old.capacity_; ++i) {
      if (!old.places_[i].empty()) place_of(old.places_[i]) = old.places_[i];
    }
  }
  place_of(text) = text;
  ++size_;
  return true;
}

}  // namespace cudashim
