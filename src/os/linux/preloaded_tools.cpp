#include <dlfcn.h>

#include "exports.hpp"
#include "os/linux/modules.hpp"
#include "os/loader.hpp"
#include "os/sonames.hpp"

namespace cudashim::os {

// The loader lists preloaded libraries after the program, and before the first that it needs.
PreloadedTools::PreloadedTools(Arena& arena, View soname, void* real_library)
    : real_library_(real_library) {
  if (is_shim(holder_of(reinterpret_cast<const void*>(&holder_of)).image)) return;
  const List<Module> modules = loaded_modules(arena);
  if (modules.empty() || modules[0].needs.empty()) return;
  const View first_need = modules[0].needs[0];
  for (std::size_t i = 1; i < modules.size(); ++i) {
    const Module& module = modules[i];
    if (answers_to(module, first_need) || equals(name_of(module.path), first_need)) return;
    // Another copy or major of the library is no tool: the search has passed it over.
    const bool is_a_copy = module.is_shim ||
                           starts_with(module.soname, versions_prefix(arena, soname)) ||
                           is_named(module, soname);
    if (!is_a_copy) tools_.add(arena, holder_of(reinterpret_cast<const void*>(module.address)));
  }
  tools_ = {};  // Where they end is not known.
}

void* PreloadedTools::in_front_of(Text name, void* real) {
  if (real == nullptr) return nullptr;
  for (const Holder& tool : tools_) {
    const std::uint64_t offset = tool.image.function(name);
    if (offset == 0) continue;
    if (real_library_ != nullptr) {
      // The tool finds the real function with RTLD_NEXT, which looks only in the global scope.
      const char* path = holder_of(address_inside(real_library_)).name.data();
      if (dlopen(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) == nullptr) break;
      real_library_ = nullptr;
    }
    return reinterpret_cast<void*>(tool.base + offset);
  }
  return real;
}

}  // namespace cudashim::os
