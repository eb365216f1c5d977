// How an instruction's addresses become the host's. Every access is checked here.
#pragma once

#include "interpreter/lanes.hpp"

namespace cudashim::simulator::interpreter {

enum class Access : u8 { read, write, update };

// Those of an instruction's lanes whose addresses lie in one region.
struct Located {
  Slot offsets;  // From `base`. The other lanes' are valid too, and mean nothing.
  std::byte* base;
  const Region* region;
  Mask lanes;
};

[[noreturn]] void fail_access(Warp& warp, const Instruction& instruction, int lane, Address address,
                              std::size_t size, Access access);

// Keeps track of unknown and unwritten bytes, and of races. Gives whether any byte read was
// unknown. `stored` is the value of a plain store.
bool watch(Warp& warp, const Instruction& instruction, int lane, const Region& region,
           std::size_t offset, std::size_t size, Access access, bool writes_unknown,
           std::optional<u64> stored = std::nullopt);

inline Address generic_address(const Slot* base, int lane, s64 offset, Space space) {
  if (space == Space::generic) return get<u64>(base, lane) + offset;
  return (space == Space::shared ? kSharedWindow : kLocalWindow) +
         static_cast<u32>(base->lanes[lane] + offset);
}

inline const Region* region_for(Warp& warp, const Instruction& instruction, Address address) {
  return instruction.space == Space::generic  ? warp.worker->region_at(warp, instruction, address)
         : instruction.space == Space::shared ? &warp.block->shared
                                              : &warp.local;
}

inline Address indexed_address(const Warp& warp, const Instruction& instruction, u32 index) {
  const s64 wide = instruction.has_signed_index ? s64{static_cast<s32>(index)} : s64{index};
  return get<u64>(warp.slots + instruction.base, 0) + wide * instruction.scale;
}

// The common cases, at once: a whole warp's addresses are `step` apart, and all is well with them.
// Else null. A step of 0 is one address for all.
inline std::byte* locate_words(Warp& warp, const Instruction& instruction, u32& step) {
  constexpr u32 kSize = sizeof(u32);
  const Slot* pointer = source(warp, instruction, 0);
  const bool is_indexed = instruction.scale != 0;
  const u32 first = pointer->lanes[0];
  const u32 distance = pointer->lanes[1] - first;
  if (distance != 0 && u64{distance} * (is_indexed ? instruction.scale : 1) != kSize)
    return nullptr;
  step = distance != 0 ? kSize : 0;
  const u32 last = first + (kLanes - 1) * distance;
  u32 differences = (first ^ last) >> 31;  // It may have wrapped around.
  const Slot& steps = distance == 0 ? kMultiples<0>
                      : is_indexed  ? kMultiples<1>
                                    : kMultiples<kSize>;
  for (int lane = 0; lane < kLanes; ++lane)
    differences |= (pointer->lanes[lane] - first) ^ steps.lanes[lane];
  if (instruction.space == Space::generic && !is_indexed) {
    for (const u32 high : pointer[1].lanes) differences |= high ^ pointer[1].lanes[0];
  }
  if (differences != 0) return nullptr;
  const Address address = is_indexed
                              ? indexed_address(warp, instruction, first) + instruction.offset
                              : generic_address(pointer, 0, instruction.offset, instruction.space);
  const Region* region = region_for(warp, instruction, address);
  const bool is_good = region != nullptr &&
                       (region->is_writable || instruction.role == Role::load) &&
                       region->lane_stride == 0 &&
                       address - region->start + u64{kLanes - 1} * step + kSize <= region->size &&
                       address % kSize == 0;
  return is_good ? region->bytes + (address - region->start) : nullptr;
}

// It takes the first of the lanes, and all others that lie with it. The size is a power of two.
inline void locate(Warp& warp, const Instruction& instruction, Mask lanes, u32 size, Access access,
                   Located& found) {
  const Slot* pointer = source(warp, instruction, 0);
  Slot indexed[2];
  if (instruction.scale != 0) {
    for (int lane = 0; lane < kLanes; ++lane)
      set(indexed, lane, indexed_address(warp, instruction, pointer->lanes[lane]));
    pointer = indexed;
  }
  const int first = std::countr_zero(lanes);
  const Address address = generic_address(pointer, first, instruction.offset, instruction.space);
  const Region* region = region_for(warp, instruction, address);
  // A compiler widens a read of shared memory past its end, since a card has more there.
  const bool may_pass_end =
      region == &warp.block->shared && access == Access::read && instruction.to_count > 1;
  const std::size_t end = region == nullptr ? 0
                          : may_pass_end    ? (region->size + size - 1) & ~(size - 1UL)
                                            : region->size;
  if (region == nullptr || address - region->start + size > end || (address & (size - 1)) != 0 ||
      (access != Access::read && !region->is_writable)) {
    fail_access(warp, instruction, first, address, size, access);
  }
  // So that 32 bits are enough, only lanes whose registers have the same high half are taken.
  const bool is_wide = instruction.space == Space::generic;
  const u32 low = pointer[0].lanes[first];
  const u64 before = address - region->start;
  const u64 after = end - size - before;
  const auto reach_down = static_cast<u32>(is_wide ? std::min<u64>(before, low) : before);
  const auto reach = static_cast<u32>(reach_down + (is_wide ? std::min<u64>(after, ~low) : after));
  const Slot& high = pointer[is_wide ? 1 : 0];
  const u32 high_mask = all_ones_if(is_wide);
  const u32 own_high = high.lanes[first];
  const u32 stride = region->lane_stride;
  Mask inside = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    const u32 distance = pointer[0].lanes[lane] - low;
    const u32 offset = distance + reach_down;
    const u32 is_good =
        all_ones_if((((high.lanes[lane] ^ own_high) & high_mask) | (distance & (size - 1))) == 0) &
        all_ones_if(offset <= reach);
    inside |= is_good & kLaneBits.lanes[lane];
    found.offsets.lanes[lane] = offset & is_good;
  }
  for (int lane = 0; lane < kLanes && stride != 0; ++lane)
    found.offsets.lanes[lane] += lane * stride;
  found.base = region->bytes + before - reach_down;
  found.region = region;
  found.lanes = inside & lanes;
}

// One lane's access, for instructions that are not worth vectorising.
struct Reached {
  std::byte* bytes;
  bool is_unknown;
};
Reached reach(Warp& warp, const Instruction& instruction, int lane, Address address,
              std::size_t size, Access access, bool writes_unknown = false,
              std::size_t alignment = 0);

inline bool is_unknown(const Warp& warp, u32 slot, int lane) {
  return !warp.unknown.empty() && (warp.unknown[slot] >> lane & 1) != 0;
}

inline void set_unknown(Warp& warp, u32 slot, u32 count, Mask lanes, Mask unknown) {
  for (u32 each = slot; each < slot + count && !warp.unknown.empty(); ++each) {
    warp.unknown[each] = (warp.unknown[each] & ~lanes) | (unknown & lanes);
  }
}

}  // namespace cudashim::simulator::interpreter
