#include "model/copies.hpp"

#include <algorithm>
#include <cstring>

#include "model/tally.hpp"

namespace cudashim::simulator {

namespace {

// The part of a range that lies in one block.
struct Piece {
  Block* block;
  std::size_t offset;
  std::size_t size;
};

// Empty for the host's memory. Only mappings of virtual memory adjoin.
std::vector<Piece> pieces_of(Word address, std::size_t size) {
  Memory& memory = the<Memory>();
  std::vector<Piece> pieces;
  while (size > 0) {
    const Allocation* allocation = memory.find(address);
    if (allocation == nullptr && pieces.empty() && !memory.is_device_address(address)) break;
    require(allocation != nullptr);
    require(allocation->kind != Kind::mapped || allocation->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE);
    const std::size_t offset = address - allocation->address;
    const std::size_t count = std::min(size, allocation->size - offset);
    require(count == size || allocation->kind == Kind::mapped);
    if (allocation->block != nullptr) pieces.push_back({allocation->block.get(), offset, count});
    address += count;
    size -= count;
  }
  return pieces;
}

enum class Place : std::uint8_t { pageable, pinned, device };

Place checked_place(const Side& side, std::size_t width, std::size_t height) {
  std::size_t extent = 0;
  require(side.address != 0 && (height == 1 || side.pitch >= width));
  require(!__builtin_mul_overflow(side.pitch, height - 1, &extent) &&
          !__builtin_add_overflow(extent, width, &extent));
  if (!pieces_of(side.address, extent).empty()) return Place::device;
  const bool is_known = the<Memory>().find(side.address) != nullptr;
  require(is_known || !side.is_device);
  return is_known ? Place::pinned : Place::pageable;
}

// Each run that is unknown names its writer.
std::vector<Run> read(const std::vector<Piece>& pieces) {
  std::vector<Run> runs;
  for (const auto& [block, offset, size] : pieces) {
    const std::size_t first = runs.size();
    block->contents.read(offset, size, runs);
    for (std::size_t i = first; i < runs.size(); ++i) {
      const bool is_stale = runs[i].epoch != block->card.epoch && !block->is_constant;
      if (is_stale) runs[i].writer = block->card.last_writer;
    }
  }
  return runs;
}

void write(Word address, const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    std::size_t done = 0;
    for (const auto& [block, offset, size] : pieces_of(address, run.size)) {
      Run part = run.part(done, size);
      part.epoch = block->card.epoch;
      block->contents.write(offset, part);
      done += size;
    }
    address += run.size;
  }
}

// For a program that ignores the error: as numbers they are finite, and never the same twice.
void scramble(std::byte* bytes, std::size_t size) {
  static std::uint32_t state = 1;
  for (std::size_t i = 0; i < size; ++i) {
    state = state * 1664525 + 1013904223;
    bytes[i] = static_cast<std::byte>(0x44 + (state >> 27));
  }
}

void write_to_host(Word address, std::size_t size, const std::vector<Run>& runs) {
  auto* bytes = reinterpret_cast<std::byte*>(address);
  const auto unknown = std::ranges::find_if(runs, [](const Run& run) { return run.writer; });
  if (unknown != runs.end()) {
    if (!the<Settings>().is_lenient) scramble(bytes, size);
    reveal_unknown(*unknown->writer);
  }
  for (const Run& run : runs) {
    (run.writer != nullptr ? Run{.size = run.size} : run).copy_to(bytes);
    bytes += run.size;
  }
}

void copy_row(Word to, Word from, std::size_t size) {
  const std::vector<Piece> source = pieces_of(from, size);
  const bool is_to_host = pieces_of(to, size).empty();
  if (!source.empty()) {
    is_to_host ? write_to_host(to, size, read(source)) : write(to, read(source));
  } else if (is_to_host) {
    std::memmove(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), size);
  } else {
    const std::shared_ptr<std::byte[]> bytes(new std::byte[size]);
    std::memcpy(bytes.get(), reinterpret_cast<const void*>(from), size);
    write(to, {{.size = size, .bytes = bytes}});
  }
}

}  // namespace

void copy(Context& context, Handle stream, const Copy& what, Wait wait) {
  Streams& streams = the<Streams>();
  streams.stream(context, stream);
  if (what.width == 0 || what.height == 0) return;
  const Place to = checked_place(what.to, what.width, what.height);
  const Place from = checked_place(what.from, what.width, what.height);
  streams.submit(context, stream, [what, to, from] {
    the<Tally>().count_copy(from == Place::device, to == Place::device, what.width * what.height);
    for (std::size_t row = 0; row < what.height; ++row) {
      copy_row(what.to.address + row * what.to.pitch, what.from.address + row * what.from.pitch,
               what.width);
    }
  });
  // The caller may use pageable memory again as soon as the call returns.
  const bool must_wait =
      wait == Wait::until_done || to == Place::pageable || from == Place::pageable;
  if (must_wait && streams.stream(context, stream).capture == nullptr) {
    streams.synchronize(context, stream);
  }
}

void fill(Context& context, Handle stream, Side to, std::size_t width, std::size_t height,
          std::uint32_t value, std::size_t element) {
  the<Streams>().stream(context, stream);
  if (width == 0 || height == 0) return;
  to.is_device = true;
  require(to.address % element == 0);
  const bool is_on_device = checked_place(to, width, height) == Place::device;
  const std::uint32_t pattern = element == 1   ? (value & 0xff) * 0x01010101U
                                : element == 2 ? (value & 0xffff) * 0x00010001U
                                               : value;
  the<Streams>().submit(context, stream, [=] {
    const std::vector<Run> row = {{.size = width, .pattern = pattern}};
    for (std::size_t index = 0; index < height; ++index) {
      const Word address = to.address + index * to.pitch;
      is_on_device ? write(address, row) : write_to_host(address, width, row);
    }
  });
}

void free_when_idle(Word address, Kind kind) {
  const int code =
      kind == Kind::registered ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED : CUDA_ERROR_INVALID_VALUE;
  the<Streams>().wait_before_freeing();
  the<Memory>().require_start(address, kind, code);
  the<Memory>().free(address);
}

// A kernel can follow pointers in its arguments and in memory, so it may write any allocation.
void skip_work(Card& card, const std::string& name) {
  ++card.epoch;
  card.last_writer = &name;
  for (Card* other : card.reaches) {
    ++other->epoch;
    other->last_writer = &name;
  }
  if (the<Memory>().has_host_visible() && !std::exchange(the<Tally>().is_unguarded, true)) {
    say_once(name +
             " was skipped while pinned or managed memory exists. That memory is not guarded:"
             " what skipped work would write there is missing, with no error.");
  }
}

void reveal_unknown(const std::string& writer) {
  ++the<Tally>().unknown_reads;
  if (the<Settings>().is_lenient) return;
  fail_saying(CUDA_ERROR_NOT_SUPPORTED,
              "the simulated GPU skipped " + writer +
                  ", so the result that the host asks for is unknown. With --lenient it gets"
                  " meaningless bytes.");
}

}  // namespace cudashim::simulator
