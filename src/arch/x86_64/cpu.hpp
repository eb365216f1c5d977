// What the C++ needs to know about x86-64.
#pragma once

#include <cstddef>
#include <cstdint>

#include "support/string_list.hpp"

namespace cudashim::cpu {

constexpr std::uint16_t kElfMachine = 62;
constexpr std::uint32_t kVariableRelocation = 6;  // R_X86_64_GLOB_DAT

// The layout of trampolines.S: each trampoline, then its entry to the slow path.
constexpr std::size_t kTrampolineSize = 24;
constexpr std::size_t kSlowEntryOffset = 10;

#define CUDASHIM_CPU "x86_64"

// A toolkit's folders for this CPU, and their order on a Jetson.
constexpr auto kToolkitTargets = string_array("targets/x86_64-linux/lib");
constexpr auto kTegraTargets = string_array();

// Whether `code` does nothing but return `value`.
inline bool only_returns(View code, std::uint16_t value) {
  if (starts_with(code, "\xf3\x0f\x1e\xfa")) code.remove_prefix(4);  // endbr64
  return starts_with(code, "\xb8") && read_at<std::uint32_t>(code, 1) == value &&
         starts_with(slice(code, 5), "\xc3");  // mov $value, %eax; ret
}

}  // namespace cudashim::cpu
