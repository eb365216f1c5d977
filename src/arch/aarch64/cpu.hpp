// What the C++ needs to know about aarch64.
#pragma once

#include <cstddef>
#include <cstdint>

#include "support/string_list.hpp"

namespace cudashim::cpu {

constexpr std::uint16_t kElfMachine = 183;
constexpr std::uint32_t kVariableRelocation = 1025;  // R_AARCH64_GLOB_DAT

// The layout of trampolines.S: each trampoline, then its entry to the slow path.
constexpr std::size_t kTrampolineSize = 32;
constexpr std::size_t kSlowEntryOffset = 20;

#define CUDASHIM_CPU "aarch64"

// A toolkit's folders for this CPU, and their order on a Jetson.
constexpr auto kToolkitTargets =
    string_array("targets/sbsa-linux/lib", "targets/aarch64-linux/lib");
constexpr auto kTegraTargets = string_array("targets/aarch64-linux/lib", "targets/sbsa-linux/lib");

// Whether `code` does nothing but return `value`.
inline bool only_returns(View code, std::uint16_t value) {
  if (read_at<std::uint32_t>(code, 0) == 0xd503245f) code.remove_prefix(4);  // bti c
  return read_at<std::uint32_t>(code, 0) == (0x52800000U | std::uint32_t{value} << 5) &&
         read_at<std::uint32_t>(code, 4) == 0xd65f03c0;  // mov w0, #value; ret
}

}  // namespace cudashim::cpu
