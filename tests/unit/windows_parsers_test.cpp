#include <gtest/gtest.h>

#include <string>

#include "mutations.hpp"

namespace cudashim {
namespace {

// The least that is a DLL: headers, and one section whose address is its offset in the file.
std::string sample_dll() {
  std::string bytes(0x300, '\0');
  const auto text = [&](std::size_t at, View value) { bytes.replace(at, value.size(), value); };
  const auto words = [&](std::size_t at, std::initializer_list<std::uint32_t> values) {
    std::memcpy(&bytes[at], values.begin(), 4 * values.size());
  };
  text(0, "MZ");
  words(0x3c, {0x40, 0x4550, 0x18664, 0, 0, 0, 0x20000080, 0x20b});
  words(0x58 + 108, {2, 0x200, 40, 0x240, 60});
  text(0xd8, "cudashim");
  words(0xe0, {0x100, 0x200, 0x100, 0x200});
  words(0x20c, {0x280});
  words(0x24c, {0x2a0, 0, 0, 0, 0, 0x2c0});
  text(0x280, "cudart64_13.dll");
  text(0x2a0, "KERNEL32.dll");
  text(0x2c0, "msvcrt.dll");
  return bytes;
}

TEST(Pe, ReadsTheNameTheImportsAndTheSections) {
  const std::string bytes = sample_dll();
  const parse::Pe image(bytes, parse::Pe::Layout::file);
  EXPECT_EQ(image.own_name(), "cudart64_13.dll");
  EXPECT_EQ(image.import(0), "KERNEL32.dll");
  EXPECT_EQ(image.import(1), "msvcrt.dll");
  EXPECT_EQ(image.import(2), "");
  EXPECT_TRUE(image.section("cudashim").has_value());
  EXPECT_FALSE(image.section("cuda").has_value());
}

TEST(Pe, KnowsAFileThatIsCutShortAnywhere) {
  const std::string bytes = sample_dll();
  for (std::size_t size = 2; size < bytes.size(); ++size) {
    const parse::Pe image(slice(bytes, 0, size), parse::Pe::Layout::file);
    ASSERT_EQ(image.fault(), parse::Fault::truncated) << size;
  }
}

TEST(Pe, SurvivesMutations) { expect_for_mutations(properties::pe, sample_dll(), 0x280, 20000); }

TEST(Unicode, SpellsEveryLengthOfSequence) {
  Arena arena;
  EXPECT_EQ(parse::to_utf8(arena, u"aé程😀"), "aé程😀");
  EXPECT_EQ(std::u16string(parse::to_utf16(arena, "aé程😀")), u"aé程😀");
}

TEST(Unicode, RefusesWhatIsNoUtf8) {
  Arena arena;
  for (const char* bad : {"caf\xe9", "\xc1\x9c", "\x80", "\xe2\x28\xa1", "\xf4\x90\x80\x80"}) {
    EXPECT_EQ(parse::to_utf16(arena, bad), nullptr) << bad;
  }
}

TEST(Unicode, SurvivesMutations) {
  expect_for_mutations(properties::unicode, "aé程😀\x01\xd8\x02\xdc\x03\xdcé程😀", 40, 20000);
}

}  // namespace
}  // namespace cudashim
