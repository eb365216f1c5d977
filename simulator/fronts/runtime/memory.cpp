// The runtime's allocations, copies and fills.
#include "fronts/runtime/runtime.hpp"
#include "model/pools.hpp"

namespace cudashim::simulator::CUDART {

namespace {

Word allocate(std::size_t size, Kind kind, unsigned flags = 0) {
  Context& current = context();
  the<Streams>().refuse_during_capture();
  return the<Memory>().allocate(current, size, kind, flags);
}

Copy directed(Copy what, int kind) {
  if (kind < cudaMemcpyHostToHost || kind > cudaMemcpyDefault)
    fail_with(cudaErrorInvalidMemcpyDirection);
  what.to.is_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  what.from.is_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  return what;
}

Copy rows(Word to, std::size_t to_pitch, Word from, std::size_t from_pitch, std::size_t width,
          std::size_t height, int kind) {
  if (width > to_pitch || width > from_pitch) fail_with(cudaErrorInvalidPitchValue);
  return directed({{to, to_pitch}, {from, from_pitch}, width, height}, kind);
}

Copy between_peers(Word to, int to_device, Word from, int from_device, std::size_t size) {
  started_devices().card(to_device);
  started_devices().card(from_device);
  return directed({{to}, {from}, size}, cudaMemcpyDeviceToDevice);
}

Variable& variable(Word symbol) {
  Variable* found = the<Kernels>().variable(symbol);
  if (found == nullptr) fail_with(cudaErrorInvalidSymbol);
  return *found;
}

Word part_of_variable(Word symbol, std::size_t offset, std::size_t size) {
  require(offset <= variable(symbol).size && size <= variable(symbol).size - offset);
  return Kernels::address_of(variable(symbol), context()) + offset;
}

const Allocation& host_allocation(Word address) {
  context();
  const Allocation* found = the<Memory>().find(address);
  require(found != nullptr && (found->kind == Kind::pinned || found->kind == Kind::registered));
  return *found;
}

// Advice changes nothing that the host can see.
void advise(Word address) {
  context();
  const Allocation* found = the<Memory>().find(address);
  require(found != nullptr && found->kind == Kind::managed);
}

}  // namespace

SIMULATED(cudaMalloc, Word* result, std::size_t size) {
  require(result != nullptr);
  *result = allocate(size, Kind::device);
}
SIMULATED(cudaMallocManaged, Word* result, std::size_t size, unsigned flags) {
  require(result != nullptr && (flags == 1 || flags == 2));  // Attached globally, or to the host.
  *result = allocate(size, Kind::managed);
}
SIMULATED(cudaMallocPitch, Word* result, std::size_t* pitch, std::size_t width,
          std::size_t height) {
  require(result != nullptr);
  *result = the<Memory>().allocate_pitched(context(), width, height, pitch);
}
SIMULATED(cudaHostAlloc, Word* result, std::size_t size, unsigned flags) {
  require(result != nullptr && flags < 8);
  *result = allocate(size, Kind::pinned, flags);
}
SIMULATED(cudaMallocHost, Word* result, std::size_t size) { cudaHostAlloc(result, size, 0); }
SIMULATED(cudaHostRegister, Word address, std::size_t size, unsigned flags) {
  the<Memory>().register_host(context(), address, size, flags);
}

SIMULATED(cudaFree, Word address) {
  context();
  if (address != 0) free_when_idle(address, Kind::device);
}
SIMULATED(cudaFreeHost, Word address) {
  context();
  if (address != 0) free_when_idle(address, Kind::pinned);
}
SIMULATED(cudaHostUnregister, Word address) {
  context();
  free_when_idle(address, Kind::registered);
}

SIMULATED(cudaMallocAsync, Word* result, std::size_t size, Handle stream) {
  require(result != nullptr);
  *result = the<Pools>().allocate(context(), the<Pools>().of(*context().card), size, stream);
}
SIMULATED(cudaMallocFromPoolAsync, Word* result, std::size_t size, Handle pool, Handle stream) {
  require(result != nullptr);
  *result = the<Pools>().allocate(context(), pool, size, stream);
}
SIMULATED(cudaFreeAsync, Word address, Handle stream) { Pools::free(context(), address, stream); }
SIMULATED(cudaDeviceGetDefaultMemPool, Handle* pool, int device) {
  give(pool, the<Pools>().of(started_devices().card(device)));
}
SIMULATED_BY(cudaDeviceGetMemPool, cudaDeviceGetDefaultMemPool);
SIMULATED(cudaMemPoolSetAttribute, Handle pool, int attribute, const void* value) {
  the<Pools>().set_attribute(pool, attribute, value);
}
SIMULATED(cudaMemPoolGetAttribute, Handle pool, int attribute, void* value) {
  the<Pools>().get_attribute(pool, attribute, value);
}
SIMULATED(cudaMemPoolTrimTo, Handle pool) { the<Pools>().pool(pool); }

SIMULATED(cudaMemGetInfo, std::size_t* free, std::size_t* total) {
  const Card& card = *context().card;
  give_if_wanted(free, card.facts.memory - card.used);
  give_if_wanted(total, card.facts.memory);
}
SIMULATED(cudaHostGetDevicePointer, Word* result, Word address) {
  host_allocation(address);
  give(result, address);
}
SIMULATED(cudaHostGetFlags, unsigned* flags, Word address) {
  give(flags, host_allocation(address).flags);
}
SIMULATED(cudaPointerGetAttributes, cudaPointerAttributes* attributes, Word address) {
  started_devices();
  require(attributes != nullptr);
  const Allocation* found = the<Memory>().find(address);
  attributes->type = found == nullptr               ? cudaMemoryTypeUnregistered
                     : found->block != nullptr      ? cudaMemoryTypeDevice
                     : found->kind == Kind::managed ? cudaMemoryTypeManaged
                                                    : cudaMemoryTypeHost;
  attributes->device = found != nullptr ? found->card->ordinal : -2;  // cudaInvalidDeviceId
  attributes->devicePointer = found != nullptr ? address : 0;
  attributes->hostPointer = attributes->type != cudaMemoryTypeDevice ? address : 0;
}
SIMULATED_BY(cudaMemAdvise, advise);
SIMULATED_BY(cudaMemPrefetchAsync, advise);

SIMULATED(cudaMemcpy, Word to, Word from, std::size_t size, int kind) {
  copy(context(), 0, directed({{to}, {from}, size}, kind), Wait::until_done);
}
SIMULATED(cudaMemcpyAsync, Word to, Word from, std::size_t size, int kind, Handle stream) {
  copy(context(), stream, directed({{to}, {from}, size}, kind), Wait::no);
}
SIMULATED(cudaMemcpy2D, Word to, std::size_t to_pitch, Word from, std::size_t from_pitch,
          std::size_t width, std::size_t height, int kind) {
  copy(context(), 0, rows(to, to_pitch, from, from_pitch, width, height, kind), Wait::until_done);
}
SIMULATED(cudaMemcpy2DAsync, Word to, std::size_t to_pitch, Word from, std::size_t from_pitch,
          std::size_t width, std::size_t height, int kind, Handle stream) {
  copy(context(), stream, rows(to, to_pitch, from, from_pitch, width, height, kind), Wait::no);
}
SIMULATED(cudaMemcpyPeer, Word to, int to_device, Word from, int from_device, std::size_t size) {
  copy(context(), 0, between_peers(to, to_device, from, from_device, size), Wait::until_done);
}
SIMULATED(cudaMemcpyPeerAsync, Word to, int to_device, Word from, int from_device, std::size_t size,
          Handle stream) {
  copy(context(), stream, between_peers(to, to_device, from, from_device, size), Wait::no);
}

SIMULATED(cudaGetSymbolAddress, Word* result, Word symbol) {
  give(result, part_of_variable(symbol, 0, 0));
}
SIMULATED(cudaGetSymbolSize, std::size_t* size, Word symbol) { give(size, variable(symbol).size); }
SIMULATED(cudaMemcpyToSymbol, Word symbol, Word from, std::size_t size, std::size_t offset,
          int kind) {
  cudaMemcpy(part_of_variable(symbol, offset, size), from, size, kind);
}
SIMULATED(cudaMemcpyFromSymbol, Word to, Word symbol, std::size_t size, std::size_t offset,
          int kind) {
  cudaMemcpy(to, part_of_variable(symbol, offset, size), size, kind);
}
SIMULATED(cudaMemcpyToSymbolAsync, Word symbol, Word from, std::size_t size, std::size_t offset,
          int kind, Handle stream) {
  cudaMemcpyAsync(part_of_variable(symbol, offset, size), from, size, kind, stream);
}
SIMULATED(cudaMemcpyFromSymbolAsync, Word to, Word symbol, std::size_t size, std::size_t offset,
          int kind, Handle stream) {
  cudaMemcpyAsync(to, part_of_variable(symbol, offset, size), size, kind, stream);
}

SIMULATED(cudaMemset2DAsync, Word to, std::size_t pitch, int value, std::size_t width,
          std::size_t height, Handle stream) {
  fill(context(), stream, {to, pitch}, width, height, value);
}
SIMULATED(cudaMemset2D, Word to, std::size_t pitch, int value, std::size_t width,
          std::size_t height) {
  cudaMemset2DAsync(to, pitch, value, width, height, 0);
}
SIMULATED(cudaMemsetAsync, Word to, int value, std::size_t size, Handle stream) {
  cudaMemset2DAsync(to, size, value, size, 1, stream);
}
SIMULATED(cudaMemset, Word to, int value, std::size_t size) { cudaMemsetAsync(to, value, size, 0); }

}  // namespace cudashim::simulator::CUDART
