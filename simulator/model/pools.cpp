#include "model/pools.hpp"

#include <algorithm>
#include <cstring>

#include "model/streams.hpp"

namespace cudashim::simulator {
namespace {

std::size_t size_of_attribute(int attribute) {
  require(attribute > 0 && attribute <= CU_MEMPOOL_ATTR_USED_MEM_HIGH);
  return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? sizeof(int) : sizeof(std::uint64_t);
}

void add_to_use(Pools::Pool& pool, std::uint64_t change) {
  auto& values = pool.attributes;
  const std::uint64_t used = values[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] += change;
  values[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = used;
  for (const int highest : {CU_MEMPOOL_ATTR_USED_MEM_HIGH, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH}) {
    values[highest] = std::max(values[highest], used);
  }
}

void require_no_capture(Context& context, Handle stream) {
  if (the<Streams>().stream(context, stream).capture == nullptr) return;
  fail_saying(CUDA_ERROR_NOT_SUPPORTED, "a graph's own allocations are not simulated.");
}

}  // namespace

Handle Pools::of(Card& card) {
  Handle& handle = defaults_[&card];
  if (handle == 0) handle = pools_.add({&card});
  return handle;
}

Word Pools::allocate(Context& context, Handle handle, std::size_t size, Handle stream) {
  require_no_capture(context, stream);
  Pool& source = pool(handle);
  Context no_context = {source.card};  // It outlives a reset.
  const Word address = the<Memory>().allocate(no_context, size, Kind::device);
  if (Allocation* allocation = the<Memory>().find(address)) {
    add_to_use(source, size);
    allocation->mapping = std::shared_ptr<void>(
        nullptr, [&source, size, kept = allocation->mapping](void*) { add_to_use(source, -size); });
  }
  return address;
}

void Pools::free(Context& context, Word address, Handle stream) {
  require_no_capture(context, stream);
  if (address == 0) return;
  the<Memory>().require_start(address, Kind::device);
  the<Streams>().submit(context, stream, [address] { the<Memory>().free(address); });
}

void Pools::set_attribute(Handle handle, int attribute, const void* value) {
  require(value != nullptr && attribute != CU_MEMPOOL_ATTR_USED_MEM_CURRENT &&
          attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
  std::memcpy(&pool(handle).attributes[attribute], value, size_of_attribute(attribute));
}

void Pools::get_attribute(Handle handle, int attribute, void* value) {
  require(value != nullptr);
  std::memcpy(value, &pool(handle).attributes[attribute], size_of_attribute(attribute));
}

}  // namespace cudashim::simulator
