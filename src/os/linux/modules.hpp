// Questions about one entry of the loader's list, shared within the Linux layer.
#pragma once

#include <link.h>

#include "os/linux/parse/elf.hpp"

namespace cudashim::os {

parse::Elf image_of(const dl_phdr_info& info);
bool holds(const dl_phdr_info& info, const void* address);
bool is_shim(const parse::Elf& image);

struct Holder {
  const void* address;
  std::uintptr_t base = 0;
  parse::Elf image = {0, nullptr, 0};
};

// The module that holds `address`. The caller keeps it from being unloaded.
Holder holder_of(const void* address);

// The loader's entry for an open library, or null.
link_map* link_map_of(void* handle);

// The path given to exec, links and all.
Text program_as_started();

}  // namespace cudashim::os
