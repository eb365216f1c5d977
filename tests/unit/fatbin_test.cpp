#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "mutations.hpp"

namespace cudashim::device_code {
namespace {

template <typename Value>
void put(std::string& bytes, std::size_t offset, Value value) {
  std::memcpy(&bytes[offset], &value, sizeof value);
}

// Appends it to the fat binary, and returns what the reader should make of it.
Image add_random_image(std::string& bytes, Random& random) {
  const auto pick = [&](auto... choices) {
    return std::array{choices...}[random() % sizeof...(choices)];
  };
  const std::size_t start = bytes.size();
  const std::uint32_t header_size = 64 + 8 * (random() % 8);
  const std::uint64_t padded_size = 8 + 8 * (random() % 8);
  using Compression = Image::Compression;
  const Compression compression = pick(Compression::none, Compression::lz4, Compression::zstd);
  const bool is_plain = compression == Compression::none;
  const Image image = {pick(Image::Kind::ptx, Image::Kind::cubin, Image::Kind::lto),
                       compression,
                       pick('\0', 'a', 'f'),
                       pick(52U, 90U, 121U),
                       static_cast<std::uint16_t>(random() % 10),
                       static_cast<std::uint16_t>(random() % 10),
                       start + header_size,
                       is_plain ? padded_size : padded_size - 3,
                       is_plain ? padded_size : 1000};
  bytes.resize(image.offset + padded_size);
  put(bytes, start, image.kind);
  put(bytes, start + 4, header_size);
  put(bytes, start + 8, padded_size);
  put<std::uint32_t>(bytes, start + 16, is_plain ? 0 : image.size);
  put(bytes, start + 24, image.minor);
  put(bytes, start + 26, image.major);
  put(bytes, start + 28, image.architecture);
  put(bytes, start + 40,
      int{compression == Compression::lz4} << 13 | int{compression == Compression::zstd} << 15 |
          int{image.suffix == 'a'} << 20 | int{image.suffix == 'f'} << 21);
  put(bytes, start + 56, is_plain ? 0 : image.unpacked_size);
  put<std::uint64_t>(bytes, 8, bytes.size() - 16);
  return image;
}

std::string random_fatbin(Random& random, std::size_t count, std::vector<Image>& images) {
  std::string bytes(16, '\0');
  put(bytes, 0, std::array<std::uint32_t, 2>{kFatbinMagic, 0x100001});
  while (images.size() < count) images.push_back(add_random_image(bytes, random));
  return bytes;
}

auto fields(const Image& image) {
  return std::tuple(image.kind, image.compression, image.suffix, image.architecture, image.major,
                    image.minor, image.offset, image.size, image.unpacked_size);
}

TEST(Fatbin, ReadsBackWhatWasWrittenAndStopsAtItsEnd) {
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    std::vector<Image> written;
    const std::string bytes = random_fatbin(random, random() % 6, written) + "what follows";
    Fatbin reader(bytes);
    for (const Image& image : written) {
      ASSERT_EQ(fields(reader.next().value_or(Image{})), fields(image)) << "round " << round;
    }
    ASSERT_FALSE(reader.next());
    ASSERT_STREQ(reader.fault(), nullptr);
  }
}

TEST(Fatbin, KnowsOneThatIsCutShortAnywhere) {
  Random random(2);
  std::vector<Image> written;
  const std::string bytes = random_fatbin(random, 3, written);
  for (std::size_t size = 16; size < bytes.size(); ++size) {
    ASSERT_STREQ(Fatbin(slice(bytes, 0, size)).fault(), "it is cut short") << size;
  }
}

TEST(Fatbin, SurvivesMutations) {
  Random random(3);
  std::vector<Image> written;
  const std::string bytes = random_fatbin(random, 3, written);
  expect_for_mutations(properties::fatbin, bytes, bytes.size(), 20000);
}

}  // namespace
}  // namespace cudashim::device_code
