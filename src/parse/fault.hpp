// Why a file is no library that this process could load.
#pragma once

#include <cstdint>

namespace cudashim::parse {

enum class Fault : std::uint8_t {
  none,
  program,  // Its needs can be read, but it cannot be loaded as a library.
  not_a_library,
  truncated,
  other_cpu,
};

}  // namespace cudashim::parse
