#include "model/memory.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace cudashim::simulator {

namespace {

constexpr std::size_t kArenaSize = std::size_t{1} << 32;
constexpr std::size_t kLargest = std::size_t{1} << 44;

std::size_t rounded_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

// Its pages cost nothing until they are written.
std::shared_ptr<void> map_pages(std::size_t size, int protection) {
  void* start = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(start != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  return {start, [size](void* address) { munmap(address, size); }};
}

}  // namespace

Block::Block(Card& card, std::size_t size)
    : card(card), size(size), contents({.size = size, .epoch = card.epoch}) {
  require(size <= card.facts.memory - card.used, CUDA_ERROR_OUT_OF_MEMORY);
  card.used += size;
  card.peak = std::max(card.peak, card.used);
}

Word Memory::allocate(Context& context, std::size_t size, Kind kind, unsigned flags) {
  if (size == 0) return 0;
  require(size <= kLargest, CUDA_ERROR_OUT_OF_MEMORY);
  Allocation allocation = {0, size, kind, context.card, context.handle, flags};
  if (kind == Kind::pinned || kind == Kind::managed) {
    allocation.mapping = map_pages(size, PROT_READ | PROT_WRITE);
    allocation.address = reinterpret_cast<Word>(allocation.mapping.get());
  } else {
    allocation.block = std::make_shared<Block>(*context.card, size);
    const Addresses addresses = take_addresses(size);
    allocation.address = addresses.start;
    allocation.mapping = addresses.mapping;
  }
  return add(allocation);
}

Word Memory::allocate_pitched(Context& context, std::size_t width, std::size_t height,
                              std::size_t* pitch) {
  require(width <= kLargest / std::max<std::size_t>(height, 1), CUDA_ERROR_OUT_OF_MEMORY);
  give(pitch, rounded_up(width, kPitch));
  return allocate(context, *pitch * height, Kind::device);
}

void Memory::register_host(Context& context, Word address, std::size_t size, unsigned flags) {
  require(address != 0 && size != 0 && !is_device_address(address));
  const auto next = allocations_.lower_bound(address);
  const bool overlaps =
      find(address) != nullptr || (next != allocations_.end() && next->first - address < size);
  require(!overlaps, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  add({address, size, Kind::registered, context.card, context.handle, flags});
}

void Memory::require_start(Word address, Kind kind, int code) {
  const auto found = allocations_.find(address);
  require(found != allocations_.end(), code);
  require((found->second.kind == Kind::managed ? Kind::device : found->second.kind) == kind, code);
}

void Memory::end_context(Handle context) {
  for (auto entry = allocations_.begin(); entry != allocations_.end();) {
    entry = entry->second.context == context ? remove(entry) : std::next(entry);
  }
}

Word Memory::reserve(std::size_t size) {
  require(size != 0 && size % kGranularity == 0);
  require(size <= kLargest, CUDA_ERROR_OUT_OF_MEMORY);
  const Addresses addresses = take_addresses(size);
  return reserved_.emplace(addresses.start, addresses).first->first;
}

void Memory::unreserve(Word address, std::size_t size) {
  const auto found = reserved_.find(address);
  require(found != reserved_.end() && found->second.size == size);
  require(allocations_.lower_bound(address) == allocations_.lower_bound(address + size));
  reserved_.erase(found);
}

Handle Memory::create_block(Card& card, std::size_t size) {
  require(size != 0 && size % kGranularity == 0);
  return blocks_.add(std::make_shared<Block>(card, size));
}

void Memory::map(Word address, std::size_t size, Handle handle) {
  const std::shared_ptr<Block>& block = blocks_.at(handle, CUDA_ERROR_INVALID_VALUE);
  const auto after = reserved_.upper_bound(address);
  require(after != reserved_.begin() && address % kGranularity == 0 && size == block->size);
  const Addresses& range = std::prev(after)->second;
  require(address + size <= range.start + range.size && find(address) == nullptr);
  require(allocations_.lower_bound(address) == allocations_.lower_bound(address + size));
  add({address, size, Kind::mapped, &block->card, 0, CU_MEM_ACCESS_FLAGS_PROT_NONE, block});
}

void Memory::unmap(Word address, std::size_t size) {
  for (const Word start : mappings_in(address, size)) free(start);
}

void Memory::set_access(Word address, std::size_t size, Card& card, unsigned access) {
  for (const Word start : mappings_in(address, size)) {
    Allocation& mapping = allocations_.at(start);
    if (&card == mapping.card || access != CU_MEM_ACCESS_FLAGS_PROT_NONE) mapping.flags = access;
    if (&card != mapping.card) card.reaches.insert(mapping.card);
  }
}

Allocation* Memory::find(Word address) {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  Allocation& before = std::prev(after)->second;
  return address - before.address < before.size ? &before : nullptr;
}

bool Memory::is_device_address(Word address) const { return address - arena_.start < arena_.size; }

// They are not used again soon, and a gap follows each, so that stale and stray pointers are
// noticed.
Memory::Addresses Memory::take_addresses(std::size_t size) {
  const std::size_t alignment = size >= kGranularity ? kGranularity : kPitch;
  if (arena_used_ + size + 2 * alignment > arena_.size) {
    const std::size_t arena_size = std::max(kArenaSize, size + 2 * alignment);
    const std::shared_ptr<void> mapping = map_pages(arena_size, PROT_NONE);
    arena_ = {reinterpret_cast<Word>(mapping.get()), arena_size, mapping};
    arena_used_ = 0;
  }
  const Word start = rounded_up(arena_.start + arena_used_, alignment);
  arena_used_ = start + size + kPitch - arena_.start;
  return {start, size, arena_.mapping};
}

Word Memory::add(Allocation allocation) {
  host_visible_ += allocation.block == nullptr ? 1 : 0;
  const Word address = allocation.address;
  return allocations_.emplace(address, std::move(allocation)).first->first;
}

Memory::Entry Memory::remove(Entry entry) {
  require(entry != allocations_.end());
  host_visible_ -= entry->second.block == nullptr ? 1 : 0;
  return allocations_.erase(entry);
}

std::vector<Word> Memory::mappings_in(Word address, std::size_t size) {
  std::vector<Word> starts;
  Word next = address;
  while (next - address < size) {
    require_start(next, Kind::mapped);
    starts.push_back(next);
    next += allocations_.at(next).size;
  }
  require(size != 0 && next == address + size);
  return starts;
}

}  // namespace cudashim::simulator
