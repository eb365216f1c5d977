// What is loaded in this process.
#include "os/windows/modules.hpp"

#include <psapi.h>

#include <span>

#include "os/loader.hpp"
#include "os/sonames.hpp"
#include "os/windows/wide.hpp"

namespace cudashim::os {
namespace {

constexpr View kShimSection = "cudashim";

Module describe(Arena& arena, const parse::Pe& image) {
  Module module;
  module.soname = arena.join(image.own_name());
  module.rpath = kOwnFolder;
  for (std::size_t index = 0; !image.import(index).empty(); ++index) {
    module.needs.add(arena, arena.join(image.import(index)));
  }
  for (View rest = image.section("shimrec").value_or(View()); !rest.empty();) {
    const View text = take_until(rest, {"\0", 1});
    if (starts_with(text, "format=")) module.records.add(arena, arena.join(text));
  }
  module.is_shim = image.section(kShimSection).has_value();
  return module;
}

// The program first. Any of them may be unloaded meanwhile.
std::span<const HMODULE> module_handles(Arena& arena) {
  for (DWORD room = 256 * sizeof(HMODULE), needed = 0, tries = 0; tries < 8; ++tries) {
    auto* handles = static_cast<HMODULE*>(arena.allocate(room));
    if (handles == nullptr) break;
    // It fails when another thread changes the list under it.
    if (K32EnumProcessModules(GetCurrentProcess(), handles, room, &needed) == 0) continue;
    if (needed <= room) return {handles, needed / sizeof(HMODULE)};
    room = 2 * needed;
  }
  return {};
}

}  // namespace

Text loaders_name_of(Arena& arena, HMODULE module) {
  return asked(arena, [module](wchar_t* buffer, DWORD size) {
    return GetModuleFileNameW(module, buffer, size);
  });
}

Text path_of(Arena& arena, HMODULE module) {
  return plain_path(arena, loaders_name_of(arena, module));
}

View bytes_of(HMODULE module) {
  // The loader has checked these headers.
  const auto* base = reinterpret_cast<const char*>(module);
  const auto* start = reinterpret_cast<const IMAGE_DOS_HEADER*>(base);
  if (start->e_magic != IMAGE_DOS_SIGNATURE) return {};
  const auto* headers = reinterpret_cast<const IMAGE_NT_HEADERS*>(base + start->e_lfanew);
  return {base, headers->OptionalHeader.SizeOfImage};
}

bool is_shim(HMODULE module) {
  return parse::Pe(bytes_of(module), parse::Pe::Layout::loaded).section(kShimSection).has_value();
}

HMODULE hold(const void* address) {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, static_cast<LPCWSTR>(address),
                     &module);
  return module;
}

// NVIDIA has no link stubs for Windows: programs link to import libraries.
parse::Fault describe_file(Arena& arena, View bytes, const StubMarks& /*marks*/, Module& module) {
  const parse::Pe image(bytes, parse::Pe::Layout::file);
  module = describe(arena, image);
  return image.fault();
}

bool is_named(const Module& module, View soname) {
  return is_same_library(module.soname, soname) || is_same_library(name_of(module.path), soname);
}

bool answers_to(const Module& module, View name) {
  return equals_ignoring_case(name_of(module.path), name);
}

List<Module> loaded_modules(Arena& arena, View /*soname*/, const StubMarks& /*marks*/) {
  List<Module> modules;
  for (HMODULE listed : module_handles(arena)) {
    HMODULE handle = hold(listed);
    if (handle == nullptr) continue;
    const View bytes = bytes_of(handle);
    Module module = describe(arena, parse::Pe(bytes, parse::Pe::Layout::loaded));
    module.path = path_of(arena, handle);
    module.address = reinterpret_cast<std::uintptr_t>(handle);
    module.end = module.address + bytes.size();
    module.is_program = modules.empty();
    module.holds_this_code =
        reinterpret_cast<std::uintptr_t>(&hold) - module.address < bytes.size();
    modules.add(arena, module);
    FreeLibrary(handle);
  }
  return modules;
}

Text true_path(Arena& /*arena*/, const Module& module) { return module.path; }

}  // namespace cudashim::os
