// What the C++ needs to know about aarch64.
#pragma once

#include <cstddef>
#include <cstdint>

#include "support/string_list.hpp"

namespace cudashim::cpu {

constexpr std::uint16_t kElfMachine = 183;
constexpr std::uint32_t kVariableRelocation = 1025;  // R_AARCH64_GLOB_DAT
constexpr long kMemfdCreate = 279;  // A system call that glibc 2.17's headers lack.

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

// The address that the short function `code`, which lies at `start`, passes on as a second
// argument. 0 if it has no such instructions.
inline std::uint64_t second_argument(View code, std::uint64_t start) {
  std::uint64_t page = 0;
  for (std::size_t at = 0; at < 32; at += 4) {
    const std::uint32_t word = read_at<std::uint32_t>(code, at).value_or(0);
    if ((word & 0x9f00001f) == 0x90000001) {  // adrp x1, page
      const std::uint64_t pages = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3);
      page = ((start + at) / 4096 + pages) * 4096;
    } else if (page != 0 && (word & 0xffc003ff) == 0x91000021) {  // add x1, x1, #offset
      return page + (word >> 10 & 0xfff);
    }
  }
  return 0;
}

}  // namespace cudashim::cpu
