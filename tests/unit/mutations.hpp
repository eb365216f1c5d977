// Seeded damage to a sample, for the parsers' properties.
#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "../fuzz/properties.hpp"

namespace cudashim {

using Random = std::mt19937_64;

// Changes a few bytes of `sample`, within its first `span`, and sometimes cuts it short.
inline void expect_for_mutations(bool (*property)(View), const std::string& sample,
                                 std::size_t span, int rounds) {
  Random random(2024);
  for (int round = 0; round < rounds; ++round) {
    const std::size_t size = round % 4 == 0 ? random() % sample.size() + 1 : sample.size();
    std::vector<char> bytes(sample.data(),
                            sample.data() + size);  // Exactly sized, for the sanitizer.
    for (auto changes = random() % 8; changes > 0; --changes) {
      bytes[random() % std::min(span, size)] =
          static_cast<char>(random() % 3 == 0 ? 0xff : random());
    }
    ASSERT_TRUE(property({bytes.data(), bytes.size()})) << "round " << round;
  }
}

}  // namespace cudashim
