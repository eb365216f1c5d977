#include "interpreter/accesses.hpp"

#include <algorithm>
#include <cstdio>

namespace cudashim::simulator::interpreter {

namespace {

std::string triple(const std::array<unsigned, 3>& index) {
  return "(" + std::to_string(index[0]) + "," + std::to_string(index[1]) + "," +
         std::to_string(index[2]) + ")";
}

std::string thread_named(const Launch& launch, u32 thread) {
  const auto [x, y, z] = launch.block;
  return "thread " + triple({thread % x, thread / x % y, thread / x / y});
}

std::string place_of(Warp& warp, Address address) {
  const auto in_window = [&](const Region& region, const char* name) {
    return "offset " + std::to_string(static_cast<s32>(address)) + " of " + name + ", which has " +
           std::to_string(region.size) + " bytes";
  };
  const auto is_near = [&](Address window) { return address - window + (1UL << 32) < 1UL << 33; };
  if (is_near(kSharedWindow)) return in_window(warp.block->shared, "shared memory");
  if (is_near(kLocalWindow)) return in_window(warp.local, "local memory");
  Grid& grid = warp.worker->grid;
  const std::lock_guard lock(grid.lock);
  char text[24];
  std::snprintf(text, sizeof text, "0x%llx, ", static_cast<unsigned long long>(address));
  return text + grid.machine.describe(address);
}

// Once for each instruction.
void report(Warp& warp, const Instruction& instruction, int lane,
            const std::function<std::string()>& what) {
  Grid& grid = warp.worker->grid;
  if (!grid.reported.insert(&instruction).second) return;
  grid.machine.report(whereabouts(warp, instruction, lane) + ": " + what() + ".");
}

bool compares_and_swaps(const Instruction& instruction) {
  return instruction.role == Role::atomic && instruction.from_count == 3;
}

void check_for_race(Warp& warp, const Instruction& instruction, int lane, std::size_t offset,
                    Access access, std::optional<u8> stored) {
  using One = SharedAccesses::One;
  SharedAccesses& last = warp.block->accesses[offset];
  const One own = {&instruction, warp.number * kLanes + lane, warp.block->synchronizations,
                   warp.synchronizations, stored};
  const auto races_with = [&](const One& other) {
    if (other.instruction == nullptr || other.thread == own.thread ||
        other.block_time != own.block_time)
      return false;
    if (other.thread / kLanes == warp.number && other.warp_time != own.warp_time) return false;
    if (stored && stored == other.stored) return false;  // As when many threads raise one flag.
    // A loop around a compare-and-swap starts with a plain read, and checks what that gave.
    if (access == Access::read ? compares_and_swaps(*other.instruction)
                               : compares_and_swaps(instruction) && &other != &last.write)
      return false;
    const auto is_deliberate = [](const Instruction& each) {
      return each.is_polling || each.role == Role::atomic;
    };
    return !is_deliberate(instruction) || !is_deliberate(*other.instruction);
  };
  for (const One* other : {&last.write, &last.read, &last.other_read}) {
    if ((other != &last.write && access == Access::read) || !races_with(*other)) continue;
    report(warp, instruction, lane, [&] {
      const Grid& grid = warp.worker->grid;
      return std::string("a race in shared memory: it ") +
             (access == Access::read ? "reads" : "writes") + " offset " + std::to_string(offset) +
             ", which " + thread_named(grid.launch, other->thread) +
             (other == &last.write ? " wrote " : " read ") +
             source_line_of(grid.program, *other->instruction) + ", with no barrier between";
    });
  }
  if (access != Access::read) {
    last = {own, {}, {}};
  } else if (last.read.thread == own.thread) {
    last.read = own;
  } else {
    // One of another warp is kept for longest, since only a barrier orders it.
    const bool keeps_other = last.read.thread / kLanes == warp.number &&
                             last.other_read.thread / kLanes != warp.number &&
                             last.other_read.instruction != nullptr &&
                             last.other_read.block_time == own.block_time;
    if (!keeps_other) last.other_read = last.read;
    last.read = own;
  }
}

}  // namespace

std::string source_line_of(const Program& program, const Instruction& instruction) {
  const auto& [module, text, source] = program.origins[&instruction - program.instructions.data()];
  const auto line_in = [own = module](u32 file, u32 line) {
    return std::string(own->files.contains(file) ? own->files.at(file) : "?") + ":" +
           std::to_string(line);
  };
  if (source.line == 0) {
    return "at line " + std::to_string(std::count(module->text.data(), text, '\n') + 1) +
           " of its PTX";
  }
  return "at " + line_in(source.file, source.line) +
         (source.outer_line != 0 ? " from " + line_in(source.outer_file, source.outer_line) : "");
}

std::string whereabouts(const Warp& warp, const Instruction& instruction, int lane,
                        const std::string& line) {
  const Grid& grid = warp.worker->grid;
  return std::string(grid.launch.name) + ", " +
         (line.empty() ? source_line_of(grid.program, instruction) : line) + ", " +
         thread_named(grid.launch, warp.number * kLanes + lane) + " of block " +
         triple(warp.block->index);
}

void fault(const Warp& warp, const Instruction& instruction, int lane, int code,
           const std::string& what) {
  const Program& program = warp.worker->grid.program;
  const bool has_line =
      program.origins[&instruction - program.instructions.data()].source.line != 0;
  throw Fault{code, whereabouts(warp, instruction, lane) + ": " + what + "." +
                        (has_line ? "" : " Build with -lineinfo for the source's line.")};
}

void fail_access(Warp& warp, const Instruction& instruction, int lane, Address address,
                 std::size_t size, Access access) {
  const Region* region = warp.worker->region_at(warp, instruction, address);
  const bool is_inside = region != nullptr && address - region->start + size <= region->size;
  const bool is_allowed = is_inside && (access == Access::read || region->is_writable);
  const std::string what = std::string(is_allowed ? "a misaligned " : "an invalid ") +
                           (access == Access::read ? "read" : "write") + " of " +
                           std::to_string(size) + (size == 1 ? " byte at " : " bytes at ") +
                           place_of(warp, address) +
                           (is_inside && !is_allowed ? ", which is constant" : "");
  fault(warp, instruction, lane, is_allowed ? kMisaligned : kIllegalAddress, what);
}

bool watch(Warp& warp, const Instruction& instruction, int lane, const Region& region,
           std::size_t offset, std::size_t size, Access access, bool writes_unknown,
           std::optional<u64> stored) {
  const std::span shadow(region.shadow + offset, size);
  const bool reads = access != Access::write;
  const bool reads_unknown = reads && std::ranges::count(shadow, Shadow::unknown) != 0;
  if (warp.worker->grid.launch.checks_races) {
    // A wide read may take a struct's padding with it, so one written byte is enough.
    if (reads && static_cast<std::size_t>(std::ranges::count(shadow, Shadow::unwritten)) == size) {
      report(warp, instruction, lane, [&] {
        return "a read of memory that was never written, at " +
               place_of(warp, region.start + offset);
      });
    }
    for (std::size_t byte = 0; byte < size && region.start == kSharedWindow; ++byte) {
      check_for_race(warp, instruction, lane, offset + byte, access,
                     stored ? std::optional<u8>(*stored >> 8 * byte) : std::nullopt);
    }
  }
  if (access != Access::read)
    std::ranges::fill(shadow, writes_unknown || reads_unknown ? Shadow::unknown : Shadow::known);
  return reads_unknown;
}

Reached reach(Warp& warp, const Instruction& instruction, int lane, Address address,
              std::size_t size, Access access, bool writes_unknown, std::size_t alignment) {
  const Region* region = warp.worker->region_at(warp, instruction, address);
  if (region == nullptr || address - region->start + size > region->size ||
      address % (alignment != 0 ? alignment : size) != 0 ||
      (access != Access::read && !region->is_writable)) {
    fail_access(warp, instruction, lane, address, size, access);
  }
  const std::size_t offset = address - region->start + std::size_t{region->lane_stride} * lane;
  const bool is_unknown = region->shadow != nullptr && watch(warp, instruction, lane, *region,
                                                             offset, size, access, writes_unknown);
  return {region->bytes + offset, is_unknown};
}

}  // namespace cudashim::simulator::interpreter
