#include "os/machine.hpp"

#include <iterator>

#include "os/files.hpp"
#include "os/process.hpp"
#include "os/windows/wide.hpp"

namespace cudashim::os {

// Windows installs NVIDIA's driver when it finds a card, and the driver alone brings these files.
bool has_nvidia_device() {
  Arena arena;
  const Text folder = system_folder(arena);
  return exists(path_in(arena, folder, "nvcuda.dll")) ||
         exists(path_in(arena, folder, "nvapi64.dll"));
}

// The driver's two halves are installed as one, so there is nothing to match.
View kernel_module_version(Arena& /*arena*/) { return {}; }

StringList toolkit_targets() { return {}; }

Text top_of_standard_places(Arena& arena) {
  const Text programs = variable(arena, "ProgramFiles");
  if (is_absolute(programs)) return programs;
  return path_in(arena, slice(system_folder(arena), 0, 2), "Program Files");
}

List<Text> release_variables(Arena& arena) {
  List<Text> names;
  wchar_t* settings = GetEnvironmentStringsW();
  if (settings == nullptr) return names;
  constexpr wchar_t kPrefix[] = L"CUDA_PATH_V";
  constexpr int kLength = std::size(kPrefix) - 1;
  for (const wchar_t* next = settings; *next != 0; next += lstrlenW(next) + 1) {
    if (lstrlenW(next) < kLength ||
        CompareStringOrdinal(next, kLength, kPrefix, kLength, TRUE) != CSTR_EQUAL) {
      continue;
    }
    View setting = narrow(arena, next + kLength);
    add_by_version(arena, names, arena.join("CUDA_PATH_V", take_until(setting, "=")));
  }
  FreeEnvironmentStringsW(settings);
  return names;
}

}  // namespace cudashim::os
