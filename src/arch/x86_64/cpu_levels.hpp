// The names by which glibc's loader knows what an x86-64 CPU can do.
#pragma once

#include <cpuid.h>

#include <cstdint>

#include "support/string_list.hpp"

namespace cudashim::cpu {

// Tells which bits of CPUID the loader takes to be usable, after the user's GLIBC_TUNABLES.
constexpr char kFeatureQuery[] = "__x86_get_cpuid_feature_leaf";

// 1 to 4, as in the x86-64 psABI. `query` may be null.
inline int level_of_cpu(void* query) {
  struct Leaf {
    std::uint32_t present[4];
    std::uint32_t eax, ebx, ecx, edx;
  };
  // In CPUID's leaves 1 (ECX), 7 (EBX) and 0x80000001 (ECX).
  struct Features {
    std::uint32_t basic, structured, extended;
  };
  constexpr Features kNeeded[] = {
      {0x00982201, 0x00000000, 0x01},  // SSE3, SSSE3, CMPXCHG16B, SSE4.1, SSE4.2, POPCNT; LAHF
      {0x30401000, 0x00000128, 0x20},  // FMA, MOVBE, AVX, F16C; BMI1, AVX2, BMI2; LZCNT
      {0x00000000, 0xd0030000, 0x00},  // AVX-512 F, DQ, CD, BW, VL
  };
  int level = 1;
  if (query == nullptr) return level;
  const auto leaf = reinterpret_cast<const Leaf* (*)(unsigned)>(query);
  for (const Features& needed : kNeeded) {
    const std::uint32_t lacking = (needed.basic & ~leaf(0)->ecx) |
                                  (needed.structured & ~leaf(1)->ebx) |
                                  (needed.extended & ~leaf(2)->ecx);
    if (lacking != 0) break;
    ++level;
  }
  return level;
}

// The subfolders of glibc-hwcaps that this CPU can run, best first.
inline StringList levels(void* query) {
  static constexpr auto kLevels = string_array("x86-64-v4", "x86-64-v3", "x86-64-v2");
  return StringList(kLevels.packed + (4 - level_of_cpu(query)) * sizeof "x86-64-v4");
}

// Those of the names below that only some CPUs have.
constexpr auto kOptionalLegacyFolders = string_array("haswell", "xeon_phi", "avx512_1");

// The platform's name, then the features' names. `capabilities` is AT_HWCAP as glibc reports it.
inline StringList legacy_folders(void* query, std::uint64_t capabilities) {
  static constexpr auto kWithAvx512 = string_array("haswell", "avx512_1", "x86_64");
  static constexpr auto kHaswell = string_array("haswell", "x86_64");
  static constexpr auto kOthers = string_array("x86_64", "x86_64");
  constexpr std::uint64_t kAvx512 = 4;
  constexpr std::uint32_t kIntel = 0x756e6547;  // "Genu"
  if (level_of_cpu(query) < 3) return kOthers;
  if ((capabilities & kAvx512) != 0) return kWithAvx512;
  std::uint32_t highest_leaf = 0, vendor = 0, ecx = 0, edx = 0;
  __cpuid(0, highest_leaf, vendor, ecx, edx);
  return vendor == kIntel ? StringList(kHaswell) : StringList(kOthers);
}

}  // namespace cudashim::cpu
