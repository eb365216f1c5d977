// A function's slot holds the address that its trampoline jumps to. docs/architecture.md lists the
// values that a slot goes through.
#pragma once

#include "bind/library.hpp"

namespace cudashim {

// The slot's first value, which leads to the slow path.
Address slow_entry(const Library& library, std::size_t index);

inline Address read_slot(const Library& library, std::size_t index) { return library.slots[index]; }

// The only function that writes a slot. It fails if another thread has changed the slot since the
// caller read `expected`, so that a slow thread cannot undo a newer decision.
bool replace_slot(const Library& library, std::size_t index, Address expected, Address target);

// At a call of the static form. From now on, the entry's own slot follows the library's.
void connect(const Library& library, StaticEntry& entry);

const void* trampoline_of(const Library& library, std::size_t index);

}  // namespace cudashim
