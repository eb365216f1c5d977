#include "os/linux/parse/maps.hpp"

namespace cudashim::parse {
namespace {

bool read_hexadecimal(View digits, std::uint64_t& value) {
  if (digits.empty() || digits.size() > 16) return false;
  for (const char c : digits) {
    if (!is_digit(c) && (c < 'a' || c > 'f')) return false;
    value = value * 16 + static_cast<std::uint64_t>(is_digit(c) ? c - '0' : c - 'a' + 10);
  }
  return true;
}

}  // namespace

std::optional<Mapping> mapping(View line) {
  Mapping found;
  if (!read_hexadecimal(take_until(line, "-"), found.start)) return std::nullopt;
  if (!read_hexadecimal(take_until(line, " "), found.end)) return std::nullopt;
  // Permissions, offset, device and inode. What follows may hold spaces.
  for (int field = 0; field < 4; ++field) {
    if (take_until(line, " ").empty()) return std::nullopt;
  }
  found.path = slice(line, line.find_first_not_of(' '));
  constexpr View kDeleted = " (deleted)";
  if (ends_with(found.path, kDeleted)) found.path.remove_suffix(kDeleted.size());
  return found;
}

}  // namespace cudashim::parse
