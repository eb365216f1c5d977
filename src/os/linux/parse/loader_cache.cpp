#include "os/linux/parse/loader_cache.hpp"

#include <cstdint>

namespace cudashim::parse {
namespace {

constexpr View kOldMagic = "ld.so-1.7.0";
constexpr View kNewMagic = "glibc-ld.so.cache1.1";
constexpr std::size_t kOldCountAt = 12, kOldHeaderSize = 16, kOldEntrySize = 12;
constexpr std::size_t kNewCountAt = 20, kNewHeaderSize = 48, kNewEntrySize = 24, kFeaturesAt = 16;
constexpr std::size_t kLongestString = 8192;  // Keeps a cache without NULs from costing n squared.

// How an entry starts in both formats.
struct CacheEntry {
  std::int32_t flags;
  std::uint32_t name;
  std::uint32_t path;
};

std::size_t count_at(View bytes, std::size_t offset) {
  return read_at<std::uint32_t>(bytes, offset).value_or(0);
}

}  // namespace

LoaderCache::LoaderCache(View bytes) {
  if (starts_with(bytes, kOldMagic)) {
    const std::size_t size = count_at(bytes, kOldCountAt) * kOldEntrySize;
    entries_ = slice(bytes, kOldHeaderSize, size);
    strings_ = slice(bytes, kOldHeaderSize + size);
    entry_size_ = kOldEntrySize;
    bytes = slice(bytes, (kOldHeaderSize + size + 7) / 8 * 8);
  }
  if (starts_with(bytes, kNewMagic)) {
    entries_ = slice(bytes, kNewHeaderSize, count_at(bytes, kNewCountAt) * kNewEntrySize);
    strings_ = bytes;
    entry_size_ = kNewEntrySize;
  }
}

View LoaderCache::next(View prefix, std::size_t& position, View& name) const {
  while (const auto entry = read_at<CacheEntry>(entries_, position)) {
    const bool needs_cpu_features = entry_size_ == kNewEntrySize &&
                                    read_at<std::uint64_t>(entries_, position + kFeaturesAt) != 0;
    position += entry_size_;
    const View from_name = slice(strings_, entry->name, kLongestString);
    if (needs_cpu_features || !starts_with(from_name, prefix)) continue;
    name = terminated(from_name);
    const View path = terminated(slice(strings_, entry->path, kLongestString));
    if (!path.empty()) return path;
  }
  return {};
}

}  // namespace cudashim::parse
