// Copies and fills, which move real bytes; and the rule that skipped work never passes for a
// result.
#pragma once

#include "model/memory.hpp"
#include "model/streams.hpp"

namespace cudashim::simulator {

struct Side {
  Word address;
  std::size_t pitch = 0;   // From one row to the next.
  bool is_device = false;  // The caller says so. Else the address decides.
};

struct Copy {
  Side to;
  Side from;
  std::size_t width;  // In bytes.
  std::size_t height = 1;
};

enum class Wait : std::uint8_t { no, until_done };

void copy(Context& context, Handle stream, const Copy& what, Wait wait);

// `element` is the size of `value`: 1, 2 or 4. The width is in bytes.
void fill(Context& context, Handle stream, Side to, std::size_t width, std::size_t height,
          std::uint32_t value, std::size_t element = 1);

// As cudaFree, which first waits for all work.
void free_when_idle(Word address, Kind kind);

// Makes unknown all the memory that work on this card can write. `name` is never freed.
void skip_work(Card& card, const std::string& name);

// A result of skipped work is about to reach the host. Fails, unless the simulation is lenient.
void reveal_unknown(const std::string& writer);

}  // namespace cudashim::simulator
