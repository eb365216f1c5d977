#include "os/machine.hpp"

#include "cpu.hpp"
#include "os/files.hpp"
#include "parse/values.hpp"

namespace cudashim::os {
namespace {

// % stands for the triplet. No compat folder: that driver suits only some cards and kernels.
constexpr View kDriverFolders =
    "/usr/lib/% /usr/lib/%/nvidia /usr/lib/%/nvidia/current /usr/lib/%/tegra "  // Debian, Jetson
    "/run/opengl-driver/lib "                                                   // NixOS
    "/usr/local/nvidia/lib64 /usr/local/nvidia/lib "                            // GKE
    "/run/nvidia/driver/usr/lib/% /run/nvidia/driver/usr/lib64 "                // GPU Operator
    "/.singularity.d/libs "                                                     // Apptainer
    "/usr/lib64-nvidia "                                                        // Colab
    "/var/lib/snapd/lib/gl";

}  // namespace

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

Text folders_under_root(Arena& arena) {
  // A toolkit for Arm may hold the libraries for both Jetson and servers.
  const bool is_tegra =
      sizeof cpu::kTegraTargets > 1 &&
      (exists("/etc/nv_tegra_release") || exists(arena.join("/usr/lib/", cpu::kTriplet, "/tegra")));
  const char* targets = is_tegra ? +cpu::kTegraTargets : +cpu::kToolkitTargets;
  return arena.join("lib64 lib ", targets, " extras/CUPTI/lib64");
}

List<Text> driver_folders(Arena& arena) {
  List<Text> folders;
  for (View rest = kDriverFolders; !rest.empty();) {
    View folder = take_until(rest, " ");
    const char* triplet = contains(folder, "%") ? cpu::kTriplet : "";
    const View before = take_until(folder, "%");
    folders.add(arena, arena.join(before, triplet, folder));
  }
  const Text flatpak = arena.join("/usr/lib/", cpu::kTriplet, "/GL");
  for (const Text& extension : newest_first(arena, flatpak, "nvidia-")) {
    folders.add(arena, arena.join(extension, "/lib"));
  }
  return folders;
}

List<Text> release_variables(Arena& /*arena*/) { return {}; }

List<Text> toolkit_roots(Arena& arena) {
  List<Text> roots;
  roots.add(arena, "/usr/local/cuda");
  for (const Text& root : newest_first(arena, "/usr/local", "cuda-")) roots.add(arena, root);
  roots.add(arena, "/opt/cuda");
  roots.add(arena, "/usr/lib/cuda");
  // The HPC SDK: <release>/{cuda,math_libs}/<CUDA version>, and a lib64 link to the default one.
  const Text sdk = arena.join("/opt/nvidia/hpc_sdk/Linux_", cpu::kName);
  for (const Text& release : newest_first(arena, sdk, "")) {
    for (View parts = "cuda math_libs"; !parts.empty();) {
      const Text part = arena.join(release, "/", take_until(parts, " "));
      roots.add(arena, part);
      for (const Text& root : newest_first(arena, part, "1")) roots.add(arena, root);
    }
  }
  return roots;
}

}  // namespace cudashim::os
