#include "search/driver.hpp"

#include "os/process.hpp"
#include "search/explain.hpp"
#include "search/settings.hpp"

namespace cudashim {
namespace {

// Whether opening the driver by name leads to the winner. A drop-in on the way finds it too.
bool loader_finds_winner(const SearchResult& result) {
  const Candidate& first = result.seen[0];
  if (result.winner->is_loaded) return true;
  return first.is_on_loaders_path && (&first == result.winner || first.verdict == Verdict::shim);
}

}  // namespace

const Target* driver_of(const Target& target) {
  if (!target.uses_driver) return nullptr;
  for (const Target* const* relative = target.family; *relative != nullptr; ++relative) {
    if (equals((*relative)->library, kDriverName)) return *relative;
  }
  return nullptr;
}

SearchResult provide_driver(Arena& arena, const Target& driver, void* user) {
  const SearchResult found = search(arena, {.target = driver, .goal = Goal::find, .opener = user});
  if (found.winner == nullptr || loader_finds_winner(found)) return found;
  return search(arena, {.target = driver, .goal = Goal::load, .opener = user});
}

Text why_driver_is_ruled_out(Arena& arena, const Target& driver) {
  const bool is_pinned = !os::variable(arena, pin_variable(arena, driver).c_str()).empty();
  if (!is_pinned && !is_disabled(arena, driver)) return {};
  const SearchResult result = search(arena, {driver, Goal::find});
  if (result.winner != nullptr) return {};
  const bool is_within_reach = !os::file_for_name(arena, {}, driver.soname).empty();
  return is_within_reach ? explain(arena, driver, result) : Text();
}

}  // namespace cudashim
