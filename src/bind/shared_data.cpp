#include "bind/shared_data.hpp"

#include "exports.hpp"

namespace cudashim {

void share_variables(const SharedVariable* variables, Search& search) {
  const os::Exports exports(search.handle);
  for (const SharedVariable* ours = variables; ours->address != nullptr; ++ours) {
    void** reference = exports.reference_to(ours->name);
    if (reference == nullptr || *reference == ours->address) continue;
    // Whoever loaded it before us may be using its own copy, and has to keep seeing the changes.
    if (!search.winner()->is_loaded) {
      std::memcpy(ours->address, *reference, ours->size);
      if (exports.redirect(reference, ours->address)) continue;
    }
    search.warnings.add(search.arena,
                        search.arena.join(search.winner()->real_path, " keeps its own ", ours->name,
                                          ", which the shim's users cannot see."));
  }
}

}  // namespace cudashim
