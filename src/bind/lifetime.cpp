#include "bind/lifetime.hpp"

#include "os/exit.hpp"
#include "search/users.hpp"

namespace cudashim {
namespace {

bool was_loaded_before(const SearchResult& result, const os::Module& module) {
  for (const os::Module& earlier : result.modules) {
    if (earlier.address == module.address) return true;
  }
  return false;
}

// The library and all that it needs, as far as they were loaded after the shim.
List<os::LateModule> late_modules(Arena& arena, const SearchResult& result) {
  const List<os::Module> modules = os::loaded_modules(arena, {}, {});
  const os::Module* after_shim = modules.end();
  List<const os::Module*> needed;
  for (const os::Module& module : modules) {
    if (module.holds_this_code) after_shim = &module + 1;
    if (os::is_opened_as(module, result.handle)) needed.add(arena, &module);
  }
  List<os::LateModule> late;
  StringSet names;
  for (std::size_t i = 0; i < needed.size(); ++i) {
    const os::Module& module = *needed[i];
    if (&module >= after_shim) {
      late.add(arena, {module.address, module.end, !was_loaded_before(result, module)});
    }
    for (const Text& name : module.needs) {
      const os::Module* need = names.insert(arena, name) ? loaded_as(modules, name) : nullptr;
      if (need != nullptr && !need->is_shim) needed.add(arena, need);
    }
  }
  return late;
}

bool has_later_user(const void* context, void* handle) {
  const Target& target = *static_cast<const Target*>(context);
  Arena arena;
  bool is_later = false;
  for (const os::Module& module : os::loaded_modules(arena, target.soname, {})) {
    if (is_later && links_shim(module, target)) return true;
    is_later = is_later || os::is_opened_as(module, handle);
  }
  return false;
}

}  // namespace

void keep_alive_for_users(Arena& arena, const Target& target, const SearchResult& result) {
  os::destroy_after_users(result.handle, late_modules(arena, result), {has_later_user, &target});
}

}  // namespace cudashim
