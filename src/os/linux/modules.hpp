// Questions about one entry of the loader's list, shared within the Linux layer.
#pragma once

#include "os/linux/parse/elf.hpp"
#include "support/arena.hpp"

namespace cudashim::os {

bool is_shim(const parse::Elf& image);

struct Holder {
  const void* address;
  View name = {};  // As the loader has it.
  std::uintptr_t base = 0;
  parse::Elf image = {0, nullptr, 0};
};

// The module that holds `address`. The caller keeps it from being unloaded.
Holder holder_of(const void* address);

// An address inside an open library, or null.
const void* address_inside(void* handle);

// From /proc/self/maps. Empty if that cannot be read.
Text file_mapped_at(Arena& arena, std::uintptr_t address);

// The path given to exec, links and all.
Text program_as_started();

}  // namespace cudashim::os
