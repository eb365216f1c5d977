// The helpers that generated fallbacks call.
#pragma once

#include <cstdint>
#include <span>

#include "bind/library.hpp"

namespace cudashim::absent {

// No object lies below this address. A member of a null struct does.
constexpr Word kLowestAddress = 4096;

// Stores through an argument, unless the caller passed null.
template <typename Value>
void put(Word argument, Value value, std::size_t offset = 0) {
  if (argument >= kLowestAddress)
    std::memcpy(reinterpret_cast<void*>(argument + offset), &value, sizeof value);
}

// The part of a release that a libraryPropertyType asks for.
constexpr int property(Word type, int major, int minor, int patch) {
  const auto which = static_cast<std::int32_t>(type);
  return which == 0 ? major : which == 1 ? minor : patch;
}

// A release as three numbers in memory.
template <std::int32_t... Parts>
constexpr std::int32_t kParts[] = {Parts...};

struct Errors {
  std::span<const std::int32_t> codes;
  const char* names;                   // Each ends with a NUL.
  std::span<const std::int32_t> ours;  // The codes that mean the library is absent.
  const char* unknown_name;  // What the real library gives for any other code. May be null.
};

bool is_known(const Errors& errors, Word code);
const char* error_name(const Errors& errors, Word code);

// For our own failure codes, the explanation. For the others their name, as we do not copy
// NVIDIA's messages.
const char* error_string(const Library& library, const Errors& errors, Word code);

}  // namespace cudashim::absent
