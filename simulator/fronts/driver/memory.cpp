// The driver's allocations, copies, fills and virtual memory.
#include "fronts/driver/driver.hpp"
#include "model/pools.hpp"

namespace cudashim::simulator::cuda {

namespace {

template <Kind kind>
void allocate(Word* result, std::size_t size) {
  Context& current = context();
  require(result != nullptr && size != 0);
  the<Streams>().refuse_during_capture();
  *result = the<Memory>().allocate(current, size, kind);
}

template <Kind kind>
void free(Word address) {
  started<Memory>();
  if (address != 0) free_when_idle(address, kind);
}

const Allocation& allocation_at(Word address, int code = CUDA_ERROR_INVALID_VALUE) {
  const Allocation* found = started<Memory>().find(address);
  require(found != nullptr, code);
  return *found;
}

template <bool is_to_device, bool is_from_device>
void copy_in(Word to, Word from, std::size_t size, Handle stream) {
  copy(context(), stream, {{to, 0, is_to_device}, {from, 0, is_from_device}, size}, Wait::no);
}

template <bool is_to_device, bool is_from_device>
void copy_now(Word to, Word from, std::size_t size) {
  copy(context(), 0, {{to, 0, is_to_device}, {from, 0, is_from_device}, size}, Wait::until_done);
}

constexpr auto to_device = copy_now<true, false>;
constexpr auto to_device_in = copy_in<true, false>;
constexpr auto to_host = copy_now<false, true>;
constexpr auto to_host_in = copy_in<false, true>;
constexpr auto on_device = copy_now<true, true>;
constexpr auto on_device_in = copy_in<true, true>;
constexpr auto any_way = copy_now<false, false>;
constexpr auto any_way_in = copy_in<false, false>;

Side side_of(int type, Word host, Word device, std::size_t x, std::size_t y, std::size_t pitch) {
  if (type == CU_MEMORYTYPE_ARRAY)
    fail_saying(CUDA_ERROR_NOT_SUPPORTED, "arrays are not simulated.");
  return {(type == CU_MEMORYTYPE_HOST ? host : device) + y * pitch + x, pitch,
          type == CU_MEMORYTYPE_DEVICE};
}

Copy rows(const CUDA_MEMCPY2D* what) {
  require(what != nullptr);
  return {side_of(what->dstMemoryType, what->dstHost, what->dstDevice, what->dstXInBytes,
                  what->dstY, what->dstPitch),
          side_of(what->srcMemoryType, what->srcHost, what->srcDevice, what->srcXInBytes,
                  what->srcY, what->srcPitch),
          what->WidthInBytes, what->Height};
}

template <typename Value>
void fill_rows_in(Word to, std::size_t pitch, Value value, std::size_t count, std::size_t height,
                  Handle stream) {
  require(count <= SIZE_MAX / sizeof value);
  fill(context(), stream, {to, pitch}, count * sizeof value, height, value, sizeof value);
}
template <typename Value>
void fill_rows(Word to, std::size_t pitch, Value value, std::size_t count, std::size_t height) {
  fill_rows_in(to, pitch, value, count, height, 0);
}
template <typename Value>
void fill_in(Word to, Value value, std::size_t count, Handle stream) {
  fill_rows_in(to, 0, value, count, 1, stream);
}
template <typename Value>
void fill_now(Word to, Value value, std::size_t count) {
  fill_in(to, value, count, 0);
}

Card& card_at(int location_type, int id) {
  if (location_type != CU_MEM_LOCATION_TYPE_DEVICE) {
    fail_saying(CUDA_ERROR_NOT_SUPPORTED, "virtual memory on the host is not simulated.");
  }
  return the<Devices>().card(id);
}

}  // namespace

SIMULATED_BY(cuMemAlloc_v2, allocate<Kind::device>);
SIMULATED_BY(cuMemAllocManaged, allocate<Kind::managed>);
SIMULATED_BY(cuMemAllocHost_v2, allocate<Kind::pinned>);
SIMULATED_BY(cuMemHostAlloc, allocate<Kind::pinned>);
SIMULATED(cuMemAllocPitch_v2, Word* result, std::size_t* pitch, std::size_t width,
          std::size_t height) {
  require(result != nullptr && width != 0 && height != 0);
  *result = the<Memory>().allocate_pitched(context(), width, height, pitch);
}
SIMULATED(cuMemHostRegister_v2, Word address, std::size_t size, unsigned flags) {
  the<Memory>().register_host(context(), address, size, flags);
}
SIMULATED_BY(cuMemFree_v2, free<Kind::device>);
SIMULATED_BY(cuMemFreeHost, free<Kind::pinned>);
SIMULATED_BY(cuMemHostUnregister, free<Kind::registered>);

SIMULATED(cuMemAllocFromPoolAsync, Word* result, std::size_t size, Handle pool, Handle stream) {
  require(result != nullptr);
  *result = the<Pools>().allocate(context(), pool, size, stream);
}
SIMULATED(cuMemAllocAsync, Word* result, std::size_t size, Handle stream) {
  cuMemAllocFromPoolAsync(result, size, the<Pools>().of(*context().card), stream);
}
SIMULATED(cuMemFreeAsync, Word address, Handle stream) { Pools::free(context(), address, stream); }
SIMULATED(cuDeviceGetDefaultMemPool, Handle* pool, int device) {
  give(pool, the<Pools>().of(the<Devices>().card(device)));
}
SIMULATED_BY(cuDeviceGetMemPool, cuDeviceGetDefaultMemPool);
SIMULATED(cuMemPoolSetAttribute, Handle pool, int attribute, const void* value) {
  the<Pools>().set_attribute(pool, attribute, value);
}
SIMULATED(cuMemPoolGetAttribute, Handle pool, int attribute, void* value) {
  the<Pools>().get_attribute(pool, attribute, value);
}

SIMULATED(cuMemGetInfo_v2, std::size_t* available, std::size_t* total) {
  const Card& current = *context().card;
  give_if_wanted(available, current.facts.memory - current.used);
  give_if_wanted(total, current.facts.memory);
}
SIMULATED(cuMemGetAddressRange_v2, Word* start, std::size_t* size, Word address) {
  const Allocation& found = allocation_at(address, CUDA_ERROR_NOT_FOUND);
  give_if_wanted(start, found.address);
  give_if_wanted(size, found.size);
}
SIMULATED(cuMemHostGetDevicePointer_v2, Word* result, Word address) {
  require(allocation_at(address).block == nullptr);
  give(result, address);
}
SIMULATED(cuPointerGetAttribute, void* value, int attribute, Word address) {
  const Allocation& found = allocation_at(address);
  const bool is_managed = found.kind == Kind::managed;
  auto* const word = static_cast<Word*>(value);
  auto* const number = static_cast<int*>(value);
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return give(word, found.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return give(number,
                  found.block != nullptr || is_managed ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: require(found.block == nullptr); [[fallthrough]];
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give(word, address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give(number, is_managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give(number, found.card->ordinal);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(word, found.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give(word, found.size);
    default:
      fail_saying(CUDA_ERROR_NOT_SUPPORTED,
                  "cuPointerGetAttribute is not simulated for attribute " +
                      std::to_string(attribute) + ".");
  }
}

SIMULATED_BY(cuMemcpy, any_way);
SIMULATED_BY(cuMemcpyAsync, any_way_in);
SIMULATED_BY(cuMemcpyHtoD_v2, to_device);
SIMULATED_BY(cuMemcpyHtoDAsync_v2, to_device_in);
SIMULATED_BY(cuMemcpyDtoH_v2, to_host);
SIMULATED_BY(cuMemcpyDtoHAsync_v2, to_host_in);
SIMULATED_BY(cuMemcpyDtoD_v2, on_device);
SIMULATED_BY(cuMemcpyDtoDAsync_v2, on_device_in);
SIMULATED(cuMemcpyPeer, Word to, Handle, Word from, Handle, std::size_t size) {
  on_device(to, from, size);
}
SIMULATED(cuMemcpyPeerAsync, Word to, Handle, Word from, Handle, std::size_t size, Handle stream) {
  on_device_in(to, from, size, stream);
}
SIMULATED(cuMemcpy2D_v2, const CUDA_MEMCPY2D* what) {
  copy(context(), 0, rows(what), Wait::until_done);
}
SIMULATED_BY(cuMemcpy2DUnaligned_v2, cuMemcpy2D_v2);
SIMULATED(cuMemcpy2DAsync_v2, const CUDA_MEMCPY2D* what, Handle stream) {
  copy(context(), stream, rows(what), Wait::no);
}

SIMULATED_BY(cuMemsetD8_v2, fill_now<std::uint8_t>);
SIMULATED_BY(cuMemsetD16_v2, fill_now<std::uint16_t>);
SIMULATED_BY(cuMemsetD32_v2, fill_now<std::uint32_t>);
SIMULATED_BY(cuMemsetD8Async, fill_in<std::uint8_t>);
SIMULATED_BY(cuMemsetD16Async, fill_in<std::uint16_t>);
SIMULATED_BY(cuMemsetD32Async, fill_in<std::uint32_t>);
SIMULATED_BY(cuMemsetD2D8_v2, fill_rows<std::uint8_t>);
SIMULATED_BY(cuMemsetD2D32_v2, fill_rows<std::uint32_t>);
SIMULATED_BY(cuMemsetD2D8Async, fill_rows_in<std::uint8_t>);
SIMULATED_BY(cuMemsetD2D32Async, fill_rows_in<std::uint32_t>);

SIMULATED(cuMemGetAllocationGranularity, std::size_t* size) { give(size, Memory::kGranularity); }
SIMULATED(cuMemAddressReserve, Word* result, std::size_t size, std::size_t alignment) {
  require(result != nullptr && (alignment & (alignment - 1)) == 0);
  if (alignment > Memory::kGranularity)
    fail_saying(CUDA_ERROR_NOT_SUPPORTED, "an alignment above 2 MiB is not simulated.");
  *result = started<Memory>().reserve(size);
}
SIMULATED(cuMemAddressFree, Word address, std::size_t size) {
  started<Memory>().unreserve(address, size);
}
SIMULATED(cuMemCreate, Handle* result, std::size_t size, const CUmemAllocationProp* where) {
  require(result != nullptr && where != nullptr);
  *result = the<Memory>().create_block(card_at(where->location_type, where->location_id), size);
}
SIMULATED(cuMemRelease, Handle block) { started<Memory>().release_block(block); }
SIMULATED(cuMemMap, Word address, std::size_t size, std::size_t offset, Handle block) {
  require(offset == 0, CUDA_ERROR_NOT_SUPPORTED);
  started<Memory>().map(address, size, block);
}
SIMULATED(cuMemUnmap, Word address, std::size_t size) { started<Memory>().unmap(address, size); }
SIMULATED(cuMemSetAccess, Word address, std::size_t size, const CUmemAccessDesc* grants,
          std::size_t count) {
  require(grants != nullptr);
  for (const CUmemAccessDesc& grant : std::span(grants, count)) {
    the<Memory>().set_access(address, size, card_at(grant.location_type, grant.location_id),
                             grant.flags);
  }
}

}  // namespace cudashim::simulator::cuda
