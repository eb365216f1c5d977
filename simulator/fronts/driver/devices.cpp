// The driver's errors, devices and contexts.
#include "fronts/driver/driver.hpp"

namespace cudashim::simulator::cuda {

namespace {

Card& card(int device) { return the<Devices>().card(device); }
Context& primary(int device) { return the<Devices>().context(card(device).primary_context); }
Context& named(Handle handle) {
  return handle != 0 ? started<Devices>().context(handle) : context();
}

}  // namespace

const Front kFront = {[](const Error& error) { return error.code; }};

SIMULATED(cuInit, unsigned flags) {
  require(flags == 0);
  the<Devices>().start();
}
SIMULATED(cuDriverGetVersion, int* version) { give(version, the<Settings>().driver_cuda); }
SIMULATED_DIRECTLY(int, cuGetErrorName, int code, const char** name) {
  if (name == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *name = name_of(kCodeNames, code);
  return *name != nullptr ? 0 : CUDA_ERROR_INVALID_VALUE;
}
SIMULATED_DIRECTLY(int, cuGetErrorString, int code, const char** text) {
  const int status = cuGetErrorName(code, text);
  if (status == 0 && explanation_of(code) != nullptr) *text = explanation_of(code);
  return status;
}

// The simulator writes its messages to stderr, so this log stays empty.
SIMULATED(cuLogsRegisterCallback, Word, Word, Handle* result) {
  give_if_wanted(result, new_handle());
}
SIMULATED(cuLogsUnregisterCallback) {}

SIMULATED(cuDeviceGetCount, int* count) { give(count, the<Devices>().count()); }
SIMULATED(cuDeviceGet, int* device, int ordinal) { give(device, card(ordinal).ordinal); }
SIMULATED(cuDeviceGetName, char* text, int size, int device) {
  give_text(text, std::max(size, 0), card(device).facts.name);
}
SIMULATED(cuDeviceGetUuid_v2, std::array<char, 16>* uuid, int device) {
  give(uuid, card(device).uuid());
}
SIMULATED_BY(cuDeviceGetUuid, cuDeviceGetUuid_v2);
SIMULATED(cuDeviceTotalMem_v2, std::size_t* size, int device) {
  give(size, card(device).facts.memory);
}
SIMULATED(cuDeviceGetAttribute, int* value, int attribute, int device) {
  give(value, card(device).attribute(attribute));
}
SIMULATED(cuDeviceComputeCapability, int* major, int* minor, int device) {
  give(major, card(device).architecture() / 10);
  give(minor, card(device).architecture() % 10);
}
SIMULATED(cuDeviceGetPCIBusId, char* text, int size, int device) {
  give_text(text, std::max(size, 0), card(device).bus_id());
}
SIMULATED(cuDeviceGetByPCIBusId, int* device, const char* text) {
  const Card* found = started<Devices>().with_bus_id(text);
  require(found != nullptr && found->ordinal >= 0, CUDA_ERROR_INVALID_DEVICE);
  give(device, found->ordinal);
}
SIMULATED(cuDeviceCanAccessPeer, int* can, int device, int peer) {
  give(can, &card(device) != &card(peer));
}

SIMULATED(cuDevicePrimaryCtxRetain, Handle* result, int device) {
  give(result, primary(device).handle);
  primary(device).is_active = true;
  ++card(device).primary_users;
}
SIMULATED(cuDevicePrimaryCtxReset_v2, int device) { the<Devices>().end_context(primary(device)); }
SIMULATED(cuDevicePrimaryCtxRelease_v2, int device) {
  require(card(device).primary_users > 0, CUDA_ERROR_INVALID_CONTEXT);
  const bool is_last = --card(device).primary_users == 0 && !primary(device).is_used_by_runtime;
  if (is_last) cuDevicePrimaryCtxReset_v2(device);
}
SIMULATED(cuDevicePrimaryCtxSetFlags_v2, int device, unsigned flags) {
  primary(device).flags = flags;
}
SIMULATED_BY(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2);
SIMULATED_BY(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2);
SIMULATED(cuDevicePrimaryCtxGetState, int device, unsigned* flags, int* is_active) {
  give(flags, primary(device).flags);
  give(is_active, primary(device).is_active);
}

SIMULATED(cuCtxCreate_v2, Handle* result, unsigned flags, int device) {
  require(result != nullptr);
  Context& created = the<Devices>().create_context(card(device));
  created.flags = flags;
  Devices::push(created.handle);
  *result = created.handle;
}
SIMULATED(cuCtxCreate_v3, Handle* result, const void*, int, unsigned flags, int device) {
  cuCtxCreate_v2(result, flags, device);
}
SIMULATED(cuCtxCreate_v4, Handle* result, const void*, unsigned flags, int device) {
  cuCtxCreate_v2(result, flags, device);
}
SIMULATED(cuCtxDestroy_v2, Handle handle) {
  require(handle != 0);
  require(handle != named(handle).card->primary_context, CUDA_ERROR_INVALID_CONTEXT);
  the<Devices>().end_context(named(handle));
  if (Devices::current_handle() == handle) Devices::pop();
}
SIMULATED(cuCtxGetCurrent, Handle* result) { give(result, started<Devices>().current_handle()); }
SIMULATED(cuCtxSetCurrent, Handle handle) {
  started<Devices>();
  Devices::set_current(handle != 0 ? named(handle).handle : 0);
}
SIMULATED(cuCtxPushCurrent_v2, Handle handle) {
  Devices::push(started<Devices>().context(handle).handle);
}
SIMULATED(cuCtxPopCurrent_v2, Handle* result) { give_if_wanted(result, started<Devices>().pop()); }
SIMULATED(cuCtxGetDevice_v2, int* device, Handle handle) {
  give(device, named(handle).card->ordinal);
}
SIMULATED(cuCtxGetDevice, int* device) { cuCtxGetDevice_v2(device, 0); }
SIMULATED(cuCtxSynchronize_v2, Handle handle) { the<Streams>().synchronize_all(named(handle)); }
SIMULATED(cuCtxSynchronize) { cuCtxSynchronize_v2(0); }
SIMULATED(cuCtxGetFlags, unsigned* flags) { give(flags, context().flags); }
SIMULATED(cuCtxGetId, Handle handle, std::uint64_t* id) { give(id, named(handle).handle); }
SIMULATED(cuCtxGetApiVersion, Handle handle, unsigned* version) {
  named(handle);
  give(version, 3020);  // That of the functions with _v2.
}
SIMULATED(cuCtxGetLimit, std::size_t* value, int limit) { give(value, context().limit(limit)); }
SIMULATED(cuCtxSetLimit, int limit, std::size_t value) { context().limit(limit) = value; }
SIMULATED(cuCtxEnablePeerAccess, Handle peer, unsigned flags) {
  require(flags == 0);
  Devices::enable_peer(*context().card, *named(peer).card);
}
SIMULATED(cuCtxDisablePeerAccess, Handle peer) {
  Devices::disable_peer(*context().card, *named(peer).card);
}

}  // namespace cudashim::simulator::cuda
