// Opening a library and finding its functions.
#include <iterator>

#include "exports.hpp"
#include "os/files.hpp"
#include "os/loader.hpp"
#include "os/process.hpp"
#include "os/windows/modules.hpp"
#include "os/windows/wide.hpp"
#include "parse/values.hpp"
#include "system.hpp"

namespace cudashim::os {
namespace {

constexpr int kDeepestDependency = 4;

// Its own folder, the program's, those of AddDllDirectory, and System32.
constexpr DWORD kSafeSearch = LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;

Text words_for_error(Arena& arena, DWORD code) {
  wchar_t words[512];
  const DWORD size = FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, code, 0, words, std::size(words), nullptr);
  return arena.join(parse::trimmed(narrow(arena, size != 0 ? words : nullptr)), " [error ",
                    decimal(arena, code), "]");
}

// What `path` imports that the safe search may not have found.
List<Text> unmet_needs(Arena& arena, Text path) {
  Module module;
  describe_file(arena, MappedFile(arena, path).bytes(), {}, module);
  List<Text> unmet;
  for (const Text& name : module.needs) {
    const bool is_met = equals_ignoring_case(slice(name, 0, 7), "api-ms-") ||
                        GetModuleHandleW(wide(arena, name)) != nullptr ||
                        exists(path_in(arena, folder_of(path), name)) ||
                        !file_for_name(arena, module, name).empty();
    if (!is_met) unmet.add(arena, name);
  }
  return unmet;
}

// No flag means "PATH but not the current directory", so what a library needs from PATH, such as
// conda's C++ runtime, is loaded by us. That also shows what is missing, which Windows does not
// say.
HMODULE load(Arena& arena, Text path, int depth, Text& error) {
  const wchar_t* file = wide_path(arena, path);
  HMODULE module = LoadLibraryExW(file, nullptr, kSafeSearch);
  if (module != nullptr) return module;
  DWORD code = GetLastError();
  Text missing;
  if (code == ERROR_MOD_NOT_FOUND && depth < kDeepestDependency) {
    const List<Text> folders = run_path_folders(arena, variable(arena, kLibraryPathVariable), {});
    List<HMODULE> held;
    for (const Text& name : unmet_needs(arena, path)) {
      const Text found = first_in(arena, folders, name);
      Text ignored;
      HMODULE needed = found.empty() ? nullptr : load(arena, found, depth + 1, ignored);
      if (needed != nullptr) {
        held.add(arena, needed);
      } else {
        missing = arena.join(missing, missing.empty() ? " It needs " : ", ", name);
      }
    }
    if (!held.empty()) {
      module = LoadLibraryExW(file, nullptr, kSafeSearch);
      code = GetLastError();
    }
    for (HMODULE needed : held) FreeLibrary(needed);
  }
  if (module == nullptr && (code == ERROR_NOT_ENOUGH_MEMORY || code == ERROR_COMMITMENT_LIMIT)) {
    arena.report(Shortage::memory);
  }
  if (module == nullptr) error = arena.join(words_for_error(arena, code), missing);
  return module;
}

}  // namespace

// Windows has no global scope: each import names its DLL.
void* open_library(Arena& arena, Text path, Open how, Text& error) {
  if (how != Open::only_if_loaded) return load(arena, path, 0, error);
  // By address, since a path may be spelt in several ways.
  for (const Module& module : loaded_modules(arena)) {
    HMODULE held =
        equals(module.path, path) ? hold(reinterpret_cast<void*>(module.address)) : nullptr;
    if (held == nullptr) continue;
    // A module is listed before its DllMain is over. Only loading it again waits for that.
    HMODULE ready = LoadLibraryExW(wide(arena, loaders_name_of(arena, held)), nullptr, kSafeSearch);
    FreeLibrary(held);
    if (ready != nullptr) return ready;
  }
  error = "no longer loaded";
  return nullptr;
}

bool is_opened_as(const Module& module, void* handle) {
  return module.address == reinterpret_cast<std::uintptr_t>(handle);
}

void close_library(void* handle) { FreeLibrary(static_cast<HMODULE>(handle)); }

Exports::Exports(void* handle) : handle_(handle) {
  if (!is_shim(static_cast<HMODULE>(handle))) image_ = bytes_of(static_cast<HMODULE>(handle));
}

void* Exports::find(Text name) const {
  auto* address =
      reinterpret_cast<char*>(GetProcAddress(static_cast<HMODULE>(handle_), name.c_str()));
  if (address == nullptr || (address >= image_.begin() && address < image_.end())) return address;
  // An export may be forwarded to another DLL.
  HMODULE holder = hold(address);
  if (holder == nullptr) return address;
  const bool leads_back = is_shim(holder);
  FreeLibrary(holder);
  return leads_back ? nullptr : address;
}

}  // namespace cudashim::os
