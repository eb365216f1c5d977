#include "driver/entry_points.hpp"

#include "bind/absent.hpp"
#include "bind/slots.hpp"

namespace cudashim {
namespace {

constexpr int kSuccess = 0;
constexpr int kInvalidValue = 1;
constexpr int kNotFound = 500;

constexpr Word kPerThreadStream = 2;
constexpr Word kKnownFlags = 3;

// CUdriverProcAddressQueryResult
enum class Status : std::uint8_t { found, unknown_name, version_too_old };

struct Match {
  const void* address = nullptr;
  Status status = Status::unknown_name;
};

// Removes _ptds or _ptsz, which mark the variants that use the per-thread default stream.
bool take_stream_suffix(View& symbol) {
  if (!ends_with(symbol, "_ptds") && !ends_with(symbol, "_ptsz")) return false;
  symbol.remove_suffix(5);
  return true;
}

View without_version_suffix(View symbol) {
  View stem = symbol;
  while (!stem.empty() && is_digit(stem.back())) stem.remove_suffix(1);
  const bool has_suffix = stem.size() != symbol.size() && ends_with(stem, "_v");
  return has_suffix ? slice(stem, 0, stem.size() - 2) : symbol;
}

// The newest variant of the name that the caller's version has.
Match find(const Library& library, const std::uint16_t* first_versions,
           const EntryPointQuery& query) {
  const View wanted = reinterpret_cast<const char*>(query.name);
  Match legacy;
  Match per_thread;
  PackedNames names(library.names);
  // The names are sorted, so a later variant is a newer one.
  for (std::size_t index = 0; index < library.functions.size(); ++index) {
    View symbol = names.next();
    if (first_versions[index] == 0 || !starts_with(symbol, wanted)) continue;
    Match& match = take_stream_suffix(symbol) ? per_thread : legacy;
    if (!equals(without_version_suffix(symbol), wanted)) continue;
    if (first_versions[index] <= static_cast<std::uint32_t>(query.version)) {
      match = {trampoline_of(library, index), Status::found};
    } else if (match.status != Status::found) {
      match.status = Status::version_too_old;
    }
  }
  const bool has_per_thread = per_thread.status != Status::unknown_name;
  return has_per_thread && (query.flags & kPerThreadStream) != 0 ? per_thread : legacy;
}

bool is_valid(const EntryPointQuery& query, int newest_version) {
  return query.name != 0 && query.result != 0 && (query.flags & ~kKnownFlags) == 0 &&
         static_cast<std::int32_t>(query.version) <= newest_version;
}

}  // namespace

int get_entry_point(const Library& library, const std::uint16_t* first_versions, int newest_version,
                    const EntryPointQuery& query) {
  if (!is_valid(query, newest_version)) return kInvalidValue;
  const Match match = find(library, first_versions, query);
  if (match.status != Status::found) return kNotFound;
  absent::put(query.result, match.address);
  return kSuccess;
}

int get_entry_point_with_status(const Library& library, const std::uint16_t* first_versions,
                                int newest_version, const EntryPointQuery& query) {
  if (!is_valid(query, newest_version)) return kInvalidValue;
  const Match match = find(library, first_versions, query);
  absent::put(query.result, match.address);
  absent::put(query.status, static_cast<std::int32_t>(match.status));
  return kSuccess;
}

}  // namespace cudashim
