// Questions about one entry of the loader's list, shared within the Linux layer.
#pragma once

#include <link.h>

#include "os/linux/parse/elf.hpp"

namespace cudashim::os {

parse::Elf image_of(const dl_phdr_info& info);
bool holds(const dl_phdr_info& info, const void* address);
bool is_shim(const parse::Elf& image);

// The path given to exec, links and all.
Text program_as_started();

}  // namespace cudashim::os
