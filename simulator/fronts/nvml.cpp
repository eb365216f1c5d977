// NVML. It sees every card, whatever CUDA_VISIBLE_DEVICES says, and works after a fork.
#include "nvml.hpp"

#include "fronts/front.hpp"

namespace cudashim::simulator::nvml {

namespace {

using namespace constants;

int starts;  // That no shutdown has matched.

int status_of(const Error& error) {
  if (error.is_fronts_own) return error.code;
  return error.code == CUDA_ERROR_NOT_SUPPORTED ? NVML_ERROR_NOT_SUPPORTED
                                                : NVML_ERROR_INVALID_ARGUMENT;
}

void require_nvml(bool holds, int code) {
  if (!holds) throw Error{code, true};
}

std::deque<Card>& cards() {
  require_nvml(starts > 0, NVML_ERROR_UNINITIALIZED);
  return the<Devices>().all();
}

// A card's handle is its address.
const Card& card(const Card* handle) {
  require(std::ranges::any_of(cards(), [&](const Card& each) { return &each == handle; }));
  return *handle;
}

void give_whole_text(char* buffer, unsigned size, const std::string& text) {
  require_nvml(text.size() < size, NVML_ERROR_INSUFFICIENT_SIZE);
  give_text(buffer, size, text);
}

template <typename Amounts>
void get_memory(const Card* handle, Amounts* amounts) {
  require(amounts != nullptr);
  amounts->total = card(handle).facts.memory;
  amounts->used = card(handle).used;
  amounts->free = amounts->total - amounts->used;
}

}  // namespace

const Front kFront = {status_of};

SIMULATED(nvmlInit_v2) { ++starts; }
SIMULATED_BY(nvmlInit, nvmlInit_v2);
SIMULATED_BY(nvmlInitWithFlags, nvmlInit_v2);
SIMULATED(nvmlShutdown) {
  cards();
  --starts;
}
SIMULATED_DIRECTLY(const char*, nvmlErrorString, int code) {
  return printable_name_of(kCodeNames, code);
}

SIMULATED(nvmlSystemGetDriverVersion, char* text, unsigned size) {
  cards();
  give_whole_text(text, size, std::to_string(the<Settings>().driver_branch) + ".00.00");
}
SIMULATED(nvmlSystemGetNVMLVersion, char* text, unsigned size) {
  const Settings& settings = the<Settings>();
  give_whole_text(text, size,
                  std::to_string(settings.driver_cuda / 1000) + "." +
                      std::to_string(settings.driver_branch) + ".00.00");
}
SIMULATED(nvmlSystemGetCudaDriverVersion_v2, int* version) {
  give(version, the<Settings>().driver_cuda);
}
SIMULATED_BY(nvmlSystemGetCudaDriverVersion, nvmlSystemGetCudaDriverVersion_v2);

SIMULATED(nvmlDeviceGetCount_v2, unsigned* count) { give(count, cards().size()); }
SIMULATED_BY(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);
SIMULATED(nvmlDeviceGetHandleByIndex_v2, unsigned index, const Card** handle) {
  require(index < cards().size());
  give(handle, &cards()[index]);
}
SIMULATED_BY(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);
SIMULATED(nvmlDeviceGetHandleByUUID, const char* text, const Card** handle) {
  require(text != nullptr);
  const auto found = std::ranges::find(cards(), text, &Card::uuid_text);
  require_nvml(found != cards().end(), NVML_ERROR_NOT_FOUND);
  give(handle, &*found);
}
SIMULATED(nvmlDeviceGetHandleByPciBusId_v2, const char* text, const Card** handle) {
  cards();
  const Card* found = the<Devices>().with_bus_id(text);
  require_nvml(found != nullptr, NVML_ERROR_NOT_FOUND);
  give(handle, found);
}

SIMULATED(nvmlDeviceGetIndex, const Card* handle, unsigned* index) {
  give(index, card(handle).number);
}
SIMULATED_BY(nvmlDeviceGetMinorNumber, nvmlDeviceGetIndex);
SIMULATED(nvmlDeviceGetName, const Card* handle, char* text, unsigned size) {
  give_whole_text(text, size, card(handle).facts.name);
}
SIMULATED(nvmlDeviceGetUUID, const Card* handle, char* text, unsigned size) {
  give_whole_text(text, size, card(handle).uuid_text());
}
SIMULATED(nvmlDeviceGetCudaComputeCapability, const Card* handle, int* major, int* minor) {
  give(major, card(handle).architecture() / 10);
  give(minor, card(handle).architecture() % 10);
}
SIMULATED(nvmlDeviceGetPciInfo_v3, const Card* handle, nvmlPciInfo_t* info) {
  give(info, nvmlPciInfo_t{});
  info->bus = card(handle).attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID);
  give_text(info->busIdLegacy, sizeof info->busIdLegacy, card(handle).bus_id());
  give_text(info->busId, sizeof info->busId, "0000" + card(handle).bus_id());
}
SIMULATED_BY(nvmlDeviceGetMemoryInfo, get_memory<nvmlMemory_t>);
SIMULATED(nvmlDeviceGetMemoryInfo_v2, const Card* handle, nvmlMemory_v2_t* amounts) {
  get_memory(handle, amounts);
  amounts->reserved = 0;
}
// Each process has cards of its own, so there are no others to list.
SIMULATED(nvmlDeviceGetComputeRunningProcesses_v3, const Card* handle, unsigned* count) {
  card(handle);
  give(count, 0);
}
SIMULATED_BY(nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses_v3);
SIMULATED_BY(nvmlDeviceGetComputeRunningProcesses, nvmlDeviceGetComputeRunningProcesses_v3);

}  // namespace cudashim::simulator::nvml
