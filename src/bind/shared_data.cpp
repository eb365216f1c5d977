#include "bind/shared_data.hpp"

#include "exports.hpp"

namespace cudashim {

namespace {

bool is_zero(const void* address, std::size_t size) {
  return View(static_cast<const char*>(address), size).find_first_not_of('\0') == View::npos;
}

// Whether our copy now has the real value, and will see every change of it.
bool share(const SharedVariable& ours, const os::Exports& exports, bool was_loaded) {
  const void* real = exports.variable(ours.name);
  if (real == nullptr) return true;  // An older release, whose users do not import it.
  void** reference = exports.reference_to(ours.name);
  if (reference != nullptr && *reference == ours.address) {
    // The loader has bound the library to our copy, which its constructor may have set.
    return !is_zero(ours.address, ours.size) || os::overwrite(ours.address, real, ours.size);
  }
  if (!os::overwrite(ours.address, reference != nullptr ? *reference : real, ours.size))
    return false;
  if (os::is_read_only(real)) return true;
  // Whoever loaded it before us may be using its own copy, and has to keep seeing the changes.
  return reference != nullptr && !was_loaded &&
         os::overwrite(static_cast<void*>(reference), static_cast<const void*>(&ours.address),
                       sizeof(void*));
}

}  // namespace

List<Text> share_variables(Arena& arena, const SharedVariable* variables,
                           const SearchResult& result) {
  List<Text> warnings;
  const os::Exports exports(result.handle);
  for (const SharedVariable* ours = variables; ours->address != nullptr; ++ours) {
    if (share(*ours, exports, result.winner->is_loaded)) continue;
    warnings.add(arena, arena.join(result.winner->real_path, " keeps its own ", ours->name,
                                   ", whose changes the shim's users cannot see."));
  }
  return warnings;
}

}  // namespace cudashim
