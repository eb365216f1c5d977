// The bytes of one block of device memory, as runs that were written together. Only bytes that came
// from the host take up the host's memory: fills are patterns, and copies share their source's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace cudashim::simulator {

struct Run {
  std::size_t size = 0;
  std::uint64_t epoch = 0;              // The card's, when it was written.
  const std::string* writer = nullptr;  // If it is unknown whatever the epoch: what made it so.
  std::shared_ptr<const std::byte[]> bytes = nullptr;  // Null for a fill.
  std::size_t offset = 0;                              // Into `bytes`, or into the pattern.
  std::uint32_t pattern = 0;

  [[nodiscard]] Run part(std::size_t start, std::size_t count) const;
  void copy_to(std::byte* destination) const;
};

class Contents {
 public:
  explicit Contents(const Run& whole) : runs_{{0, whole}} {}

  // Both take a range that lies inside the block.
  void read(std::size_t start, std::size_t size, std::vector<Run>& runs) const;
  void write(std::size_t start, const Run& run);

 private:
  void split_at(std::size_t position);

  std::map<std::size_t, Run> runs_;  // By their starts. They leave no gaps.
};

}  // namespace cudashim::simulator
