#include "os/machine.hpp"

#include "cpu.hpp"
#include "os/files.hpp"
#include "parse/values.hpp"

namespace cudashim::os {

bool has_nvidia_device() {
  // /dev/dxg alone may be another maker's card.
  return exists("/dev/nvidiactl") || exists("/dev/nvhost-gpu") || exists("/dev/nvgpu") ||
         (exists("/dev/dxg") && exists("/usr/lib/wsl/lib/libcuda.so.1"));
}

View kernel_module_version(Arena& arena) {
  const View version =
      parse::kernel_module_version(read_file(arena, "/proc/driver/nvidia/version"));
  if (!version.empty()) return version;
  return parse::kernel_module_version(read_file(arena, "/sys/module/nvidia/version"));
}

StringList toolkit_targets() {
  // A toolkit for Arm may hold the libraries for both Jetson and servers.
  const bool is_tegra =
      !StringList(cpu::kTegraTargets).empty() &&
      (exists("/etc/nv_tegra_release") || exists("/usr/lib/" CUDASHIM_CPU "-linux-gnu/tegra"));
  if (is_tegra) return cpu::kTegraTargets;
  return cpu::kToolkitTargets;
}

Text top_of_standard_places(Arena& /*arena*/) { return "/"; }

List<Text> release_variables(Arena& /*arena*/) { return {}; }

}  // namespace cudashim::os
