// The names by which glibc's loader knows what an aarch64 CPU can do.
#pragma once

#include <cstdint>

#include "support/string_list.hpp"

namespace cudashim::cpu {

// glibc defines no levels for this CPU, and has no function that tells its features.
constexpr char kFeatureQuery[] = "";
inline StringList levels(void* /*query*/) { return {}; }

// Those of the names below that only some CPUs have.
constexpr auto kOptionalLegacyFolders = string_array("atomics");

// The platform's name, then the features' names. `capabilities` is AT_HWCAP.
inline StringList legacy_folders(void* /*query*/, std::uint64_t capabilities) {
  static constexpr auto kWithAtomics = string_array("aarch64", "atomics");
  static constexpr auto kOthers = string_array("aarch64");
  constexpr std::uint64_t kAtomics = 1 << 8;
  return (capabilities & kAtomics) != 0 ? StringList(kWithAtomics) : StringList(kOthers);
}

}  // namespace cudashim::cpu
