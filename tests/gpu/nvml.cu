#include <cstring>

#include "cases.hpp"

// Not every toolkit has nvml.h.
extern "C" {
int nvmlInit_v2();
int nvmlDeviceGetHandleByPciBusId_v2(const char* id, void** device);
int nvmlDeviceGetName(void* device, char* name, unsigned size);
int nvmlShutdown();
}

int run() {
  char id[32] = "", name[96] = "";
  void* device = nullptr;
  cudaDeviceProp properties = {};
  SHOW(cudaGetDeviceProperties(&properties, 0));
  SHOW(cudaDeviceGetPCIBusId(id, sizeof id, 0));
  SHOW(nvmlInit_v2());
  SHOW(nvmlDeviceGetHandleByPciBusId_v2(id, &device));
  SHOW(nvmlDeviceGetName(device, name, sizeof name));
  SHOW(nvmlShutdown());
  return expect(name[0] != 0 && std::strstr(properties.name, name) != nullptr, 1);
}
