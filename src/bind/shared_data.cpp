#include "bind/shared_data.hpp"

#include "exports.hpp"

namespace cudashim {

List<Text> share_variables(Arena& arena, const SharedVariable* variables,
                           const SearchResult& result) {
  List<Text> warnings;
  const os::Exports exports(result.handle);
  for (const SharedVariable* ours = variables; ours->address != nullptr; ++ours) {
    void** reference = exports.reference_to(ours->name);
    if (reference == nullptr || *reference == ours->address) continue;
    // Whoever loaded it before us may be using its own copy, and has to keep seeing the changes.
    if (!result.winner->is_loaded) {
      std::memcpy(ours->address, *reference, ours->size);
      if (exports.redirect(reference, ours->address)) continue;
    }
    warnings.add(arena, arena.join(result.winner->real_path, " keeps its own ", ours->name,
                                   ", which the shim's users cannot see."));
  }
  return warnings;
}

}  // namespace cudashim
