// Lines of /proc/self/maps.
#pragma once

#include <cstdint>
#include <optional>

#include "support/strings.hpp"

namespace cudashim::parse {

struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  View path;  // Empty for anonymous memory. Without the kernel's " (deleted)".
};

std::optional<Mapping> mapping(View line);

}  // namespace cudashim::parse
