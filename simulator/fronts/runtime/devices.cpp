// The runtime's errors, devices and peers.
#include <cstring>
#include <utility>

#include "fronts/runtime/runtime.hpp"

namespace cudashim::simulator::CUDART {

namespace {

thread_local int last_error;

int status_of(const Error& error) {
  if (error.code != cudaErrorNotReady) last_error = error.code;
  return error.code;
}

int take_last_error() { return std::exchange(last_error, 0); }
int peek_at_last_error() { return last_error; }

Context& primary_context(int device) {
  return the<Devices>().context(started_devices().card(device).primary_context);
}

// Asking for it creates no context.
Card& current_card() {
  return Devices::current_handle() != 0 ? *started_devices().current().card
                                        : started_devices().card(0);
}

void get_properties(cudaDeviceProp* properties, int device) {
  const Card& card = started_devices().card(device);
  give(properties, cudaDeviceProp{});
  for (const auto& [offset, size, attribute] : kPropertyAttributes) {
    const std::int64_t value = card.attribute(attribute);
    std::memcpy(reinterpret_cast<char*>(properties) + offset, &value, size);
  }
  give_text(properties->name, sizeof properties->name, card.facts.name);
  std::ranges::copy(card.uuid(), properties->uuid_bytes);
  properties->totalGlobalMem = card.facts.memory;
}

void get_entry_point(const char* name, void** result, int version, unsigned long long flags,
                     int* status) {
  started_devices();
  const bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  give_if_wanted(status, find_driver_function(name, version, per_thread, result));
}

}  // namespace

const Front kFront = {status_of};

Devices& started_devices() {
  const int major = kVersion / 1000;
  if (the<Settings>().driver_cuda < major * 1000) {
    say_once("the simulated driver is too old for this program, which was built with CUDA " +
             std::to_string(major) + ".");
    fail_with(cudaErrorInsufficientDriver);
  }
  the<Devices>().start();
  return the<Devices>();
}

Context& context() {
  started_devices();
  return context_for_libraries();
}

SIMULATED_BY(cudaGetLastError, take_last_error);
SIMULATED_BY(cudaPeekAtLastError, peek_at_last_error);

SIMULATED_DIRECTLY(const char*, cudaGetErrorName, int code) {
  return printable_name_of(kCodeNames, code);
}

SIMULATED_DIRECTLY(const char*, cudaGetErrorString, int code) {
  const char* explanation = explanation_of(code);
  return explanation != nullptr ? explanation : cudaGetErrorName(code);
}

SIMULATED(cudaDriverGetVersion, int* version) { give(version, the<Settings>().driver_cuda); }
SIMULATED(cudaRuntimeGetVersion, int* version) { give(version, kVersion); }
SIMULATED(cudaGetDeviceCount, int* count) {
  give(count, 0);
  *count = started_devices().count();
}
SIMULATED(cudaGetDevice, int* device) { give(device, current_card().ordinal); }
SIMULATED(cudaInitDevice, int device) { primary_context(device).is_active = true; }
SIMULATED(cudaSetDevice, int device) {
  cudaInitDevice(device);
  Devices::set_current(primary_context(device).handle);
}
SIMULATED(cudaSetDeviceFlags, unsigned flags) { context().flags = flags; }
SIMULATED(cudaGetDeviceFlags, unsigned* flags) { give(flags, context().flags); }
SIMULATED(cudaDeviceSynchronize) { the<Streams>().synchronize_all(context()); }
SIMULATED(cudaDeviceReset) { the<Devices>().end_context(primary_context(current_card().ordinal)); }

SIMULATED_BY(cudaGetDeviceProperties, get_properties);
#if CUDA_MAJOR == 12
SIMULATED_BY(cudaGetDeviceProperties_v2, get_properties);
#endif
SIMULATED(cudaDeviceGetAttribute, int* value, int attribute, int device) {
  give(value, started_devices().card(device).attribute(attribute));
}
SIMULATED(cudaDeviceGetPCIBusId, char* text, int size, int device) {
  give_text(text, std::max(size, 0), started_devices().card(device).bus_id());
}
SIMULATED(cudaDeviceGetByPCIBusId, int* device, const char* text) {
  const Card* card = started_devices().with_bus_id(text);
  require(card != nullptr && card->ordinal >= 0, CUDA_ERROR_INVALID_DEVICE);
  give(device, card->ordinal);
}
SIMULATED(cudaDeviceGetLimit, std::size_t* value, int limit) {
  give(value, context().limit(limit));
}
SIMULATED(cudaDeviceSetLimit, int limit, std::size_t value) { context().limit(limit) = value; }
SIMULATED(cudaDeviceSetCacheConfig) { context(); }
SIMULATED(cudaProfilerStart) { context(); }
SIMULATED(cudaProfilerStop) { context(); }

SIMULATED(cudaDeviceCanAccessPeer, int* can, int device, int peer) {
  give(can, &started_devices().card(device) != &started_devices().card(peer));
}
SIMULATED(cudaDeviceEnablePeerAccess, int peer, unsigned flags) {
  require(flags == 0);
  Devices::enable_peer(*context().card, started_devices().card(peer));
}
SIMULATED(cudaDeviceDisablePeerAccess, int peer) {
  Devices::disable_peer(*context().card, started_devices().card(peer));
}

SIMULATED(cudaGetDriverEntryPoint, const char* name, void** result, unsigned long long flags,
          int* status) {
  get_entry_point(name, result, std::min(kVersion, the<Settings>().driver_cuda), flags, status);
}
SIMULATED_BY(cudaGetDriverEntryPointByVersion, get_entry_point);

}  // namespace cudashim::simulator::CUDART
