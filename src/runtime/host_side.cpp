// The runtime's functions that need no device, and so keep working without it.
#include "bind/absent.hpp"
#include "bind/fork.hpp"
#include "os/process.hpp"
#include "runtime/runtime.hpp"

namespace cudashim::runtime {
namespace {

struct Configuration {
  std::uintptr_t thread;
  Dim3 grid, block;
  std::size_t shared_memory;
  void* stream;
};

// Every thread's pending launches, oldest first: one's arguments may launch another. When it is
// full the oldest is lost, which does no harm, since the launch is about to fail anyway.
constexpr std::size_t kMostPending = 128;
Configuration pending[kMostPending];
std::size_t pending_count;

void remove_pending(std::size_t index) {
  std::memmove(pending + index, pending + index + 1, (--pending_count - index) * sizeof *pending);
}

}  // namespace

unsigned push_configuration(Dim3 grid, Dim3 block, std::size_t shared_memory, void* stream) {
  const RuntimeLock lock;
  if (pending_count == kMostPending) remove_pending(0);
  pending[pending_count++] = {os::thread_id(), grid, block, shared_memory, stream};
  return 0;
}

int pop_configuration(Dim3* grid, Dim3* block, std::size_t* shared_memory, void** stream) {
  const RuntimeLock lock;
  Configuration found = {0, {1, 1, 1}, {1, 1, 1}, 0, nullptr};
  for (std::size_t index = pending_count; index-- > 0;) {
    if (pending[index].thread != os::thread_id()) continue;
    found = pending[index];
    remove_pending(index);
    break;
  }
  absent::put(reinterpret_cast<Word>(grid), found.grid);
  absent::put(reinterpret_cast<Word>(block), found.block);
  absent::put(reinterpret_cast<Word>(shared_memory), found.shared_memory);
  absent::put(reinterpret_cast<Word>(stream), found.stream);
  return 0;
}

ChannelDescriptor channel_descriptor(int x, int y, int z, int w, int kind) {
  return {x, y, z, w, kind};
}

}  // namespace cudashim::runtime
