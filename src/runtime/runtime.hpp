// The runtime's fallbacks that do more than return a value. Generated code calls these.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "bind/library.hpp"

namespace cudashim::runtime {

extern const RuntimeHooks kHooks;

// Kernel registration. `call` is the index of the function's fallback, which tells the calls apart.
using Arguments = std::initializer_list<Word>;
constexpr std::size_t kMostFallbacks = 64;
Word register_binary(std::uint8_t call, Arguments arguments);
Word register_part(std::uint8_t call, Arguments arguments);
Word unregister_binary(std::uint8_t call, Arguments arguments);
Word use_binary(std::uint8_t call, Arguments arguments);  // 0 while the runtime is absent.

// The <<<...>>> of a launch, from the caller to the kernel's host stub.
struct Dim3 {
  unsigned x, y, z;
};
unsigned push_configuration(Dim3 grid, Dim3 block, std::size_t shared_memory, void* stream);
int pop_configuration(Dim3* grid, Dim3* block, std::size_t* shared_memory, void** stream);

struct ChannelDescriptor {
  int x, y, z, w, kind;
};
ChannelDescriptor channel_descriptor(int x, int y, int z, int w, int kind);

}  // namespace cudashim::runtime
