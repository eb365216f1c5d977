// The slow path: from a function's first call to the value of its slot.
#pragma once

#include "bind/library.hpp"

namespace cudashim {

// What asks for the real library. It decides whether to search again after a failure.
enum class Trigger : std::uint8_t {
  registration,  // Or the start. Searches only the first time, and its failure is not final.
  host_call,     // As a call, of a function that needs no driver.
  call,          // Searches unless an earlier call has failed.
  request,       // The C API's `load`: always searches.
};

// Loads the real library and binds the slots, unless that is done. Returns whether calls reach it.
bool ensure_bound(const Library& library, Trigger trigger);

// Sends all later calls to the fallbacks for the end of the process.
void stop_forwarding(const Library& library);

// Whether the bound library has function `index`.
bool is_forwarded(const Library& library, std::size_t index);

// The address that this call of function `index` goes to. The trampolines' slow path jumps there.
Address resolve(const Library& library, std::size_t index);

}  // namespace cudashim
