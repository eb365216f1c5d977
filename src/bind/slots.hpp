// A function's slot holds the address that its trampoline jumps to. docs/architecture.md lists the
// values that a slot goes through.
#pragma once

#include "bind/library.hpp"
#include "cpu.hpp"

namespace cudashim {

// The slot's first value: the part of the trampoline that enters the slow path.
inline Address slow_entry(const Library& library, std::size_t index) {
  const char* entry = library.trampolines + index * cpu::kTrampolineSize + cpu::kSlowEntryOffset;
  return const_cast<char*>(entry);
}

inline Address read_slot(const Library& library, std::size_t index) { return library.slots[index]; }

// The only function that writes a slot. It fails if another thread has changed the slot since the
// caller read `expected`, so that a slow thread cannot undo a newer decision.
inline bool replace_slot(const Library& library, std::size_t index, Address expected,
                         Address target) {
  return library.slots[index].compare_exchange_strong(expected, target);
}

}  // namespace cudashim
