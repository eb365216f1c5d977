// Allocations of every kind, by their addresses.
#pragma once

#include <map>
#include <memory>

#include "model/contents.hpp"
#include "model/devices.hpp"

namespace cudashim::simulator {

// Memory on a card. It counts against the card's capacity for as long as it lives.
class Block {
 public:
  Block(Card& card, std::size_t size);
  ~Block() { card.used -= size; }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  Card& card;
  const std::size_t size;
  Contents contents;
  bool is_constant = false;  // No kernel can write it.
};

// In the order of cudashim_memory_kind, and then those that no program frees.
enum class Kind : std::uint8_t { device, pinned, registered, managed, mapped, variable };

struct Allocation {
  Word address;
  std::size_t size;
  Kind kind;
  Card* card;
  Handle context = 0;                       // That frees it as it ends, if any.
  unsigned flags = 0;                       // Of pinned memory, or the access to mapped memory.
  std::shared_ptr<Block> block = nullptr;   // Null where the host can reach it.
  std::shared_ptr<void> mapping = nullptr;  // Keeps its addresses from other uses.
};

class Memory {
 public:
  static constexpr std::size_t kPitch = 512;
  static constexpr std::size_t kGranularity = 2 << 20;

  // These give 0 for no bytes.
  Word allocate(Context& context, std::size_t size, Kind kind, unsigned flags = 0);
  Word allocate_pitched(Context& context, std::size_t width, std::size_t height,
                        std::size_t* pitch);
  void register_host(Context& context, Word address, std::size_t size, unsigned flags);
  // Fails unless an allocation of this kind starts here. Managed memory counts as the device's.
  void require_start(Word address, Kind kind, int code = CUDA_ERROR_INVALID_VALUE);
  void free(Word address) { remove(allocations_.find(address)); }
  void end_context(Handle context);

  // Virtual memory: addresses and blocks are had apart, and then joined.
  Word reserve(std::size_t size);
  void unreserve(Word address, std::size_t size);
  Handle create_block(Card& card, std::size_t size);
  void release_block(Handle block) { blocks_.remove(block, CUDA_ERROR_INVALID_VALUE); }
  void map(Word address, std::size_t size, Handle block);
  void unmap(Word address, std::size_t size);
  void set_access(Word address, std::size_t size, Card& card, unsigned access);

  // The one that holds this address, or null.
  Allocation* find(Word address);
  // Whether the host would crash on this address, as it was given out for a device.
  [[nodiscard]] bool is_device_address(Word address) const;
  [[nodiscard]] const std::map<Word, Allocation>& all() const { return allocations_; }
  // Kernels can write that memory too, and the host reads it without a call.
  [[nodiscard]] bool has_host_visible() const { return host_visible_ > 0; }

 private:
  struct Addresses {
    Word start;
    std::size_t size;
    std::shared_ptr<void> mapping;
  };
  using Entry = std::map<Word, Allocation>::iterator;

  Addresses take_addresses(std::size_t size);
  Word add(Allocation allocation);
  Entry remove(Entry entry);
  // The mappings that make up exactly this range.
  std::vector<Word> mappings_in(Word address, std::size_t size);

  std::map<Word, Allocation> allocations_;
  std::map<Word, Addresses> reserved_;
  Handles<std::shared_ptr<Block>> blocks_;
  Addresses arena_ = {};
  std::size_t arena_used_ = 0;
  std::size_t host_visible_ = 0;
};

}  // namespace cudashim::simulator
