#include "model/contents.hpp"

#include <algorithm>
#include <cstring>

namespace cudashim::simulator {

Run Run::part(std::size_t start, std::size_t count) const {
  Run result = *this;
  result.offset += start;
  result.size = count;
  return result;
}

void Run::copy_to(std::byte* destination) const {
  if (bytes != nullptr) {
    std::memcpy(destination, bytes.get() + offset, size);
  } else if (pattern == (pattern & 0xff) * 0x01010101U) {
    std::memset(destination, static_cast<int>(pattern & 0xff), size);
  } else {
    for (std::size_t i = 0; i < size; ++i) {
      destination[i] = static_cast<std::byte>(pattern >> 8 * ((offset + i) % 4));
    }
  }
}

void Contents::read(std::size_t start, std::size_t size, std::vector<Run>& runs) const {
  for (auto entry = std::prev(runs_.upper_bound(start)); size > 0; ++entry) {
    const std::size_t skipped = start - entry->first;
    const std::size_t count = std::min(size, entry->second.size - skipped);
    runs.push_back(entry->second.part(skipped, count));
    start += count;
    size -= count;
  }
}

void Contents::write(std::size_t start, const Run& run) {
  split_at(start);
  split_at(start + run.size);
  runs_.erase(runs_.find(start), runs_.lower_bound(start + run.size));
  runs_.emplace(start, run);
}

void Contents::split_at(std::size_t position) {
  auto& [start, run] = *std::prev(runs_.upper_bound(position));
  const std::size_t before = position - start;
  if (before == 0 || before >= run.size) return;
  runs_.emplace(position, run.part(before, run.size - before));
  run.size = before;
}

}  // namespace cudashim::simulator
