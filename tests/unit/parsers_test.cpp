#include <gtest/gtest.h>

#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "mutations.hpp"

#ifndef SAMPLE_SHIM
#define SAMPLE_SHIM ""
#endif

namespace cudashim {
namespace {

std::string sample_shim() {
  std::ostringstream bytes;
  bytes << std::ifstream(SAMPLE_SHIM, std::ios::binary).rdbuf();
  return bytes.str();
}

std::string random_text(Random& random, View alphabet, std::size_t longest) {
  std::string text(1 + random() % longest, ' ');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
}

TEST(Maps, ReadsBackAnyAddressesAndPath) {
  Random random(1);
  for (int round = 0; round < 5000; ++round) {
    const std::uint64_t start = random(), end = random();
    const std::string path = "/" + random_text(random, "ab -/.()\t\xc3", 60);
    std::ostringstream line;
    line << std::hex << start << '-' << end << " r-xp 00001000 fe:01 42"
         << std::string(1 + random() % 20, ' ') << path << (round % 2 == 0 ? " (deleted)" : "");
    const std::string text = line.str();
    const parse::Mapping found = parse::mapping(text).value_or(parse::Mapping());
    ASSERT_EQ(std::tuple(found.start, found.end, found.path), std::tuple(start, end, View(path)));
  }
}

TEST(Maps, RefusesWhatIsNoLine) {
  for (const char* line :
       {"", "12-", "zz-10 r 0 0 0", "10-20 r-xp 0", "11112222333344445-1 r 0 0 0"}) {
    EXPECT_FALSE(parse::mapping(line)) << line;
  }
}

TEST(Maps, SurvivesMutations) {
  expect_for_mutations(properties::maps, "7f00-7f10 r-xp 00000000 08:01 12   /a b (deleted)", 100,
                       20000);
}

std::string cache_with(const std::vector<std::string>& names) {
  const auto word = [](std::size_t value) {
    const auto narrow = static_cast<std::uint32_t>(value);
    return std::string(reinterpret_cast<const char*>(&narrow), 4);
  };
  std::string cache = "glibc-ld.so.cache1.1" + word(names.size()) + std::string(24, '\0');
  std::string strings;
  for (const std::string& name : names) {
    const std::size_t at = 48 + 24 * names.size() + strings.size();
    cache += word(0x303) + word(at + 3) + word(at) + std::string(12, '\0');
    strings += "/x/" + name + '\0';
  }
  return cache + strings;
}

TEST(LoaderCache, GivesExactlyTheMatchingEntriesInOrder) {
  Random random(2);
  for (int round = 0; round < 500; ++round) {
    std::vector<std::string> names(random() % 30), expected, found;
    for (std::string& name : names) {
      name = "lib" + random_text(random, "ab", 4);
      if (name.starts_with("libab")) expected.push_back("/x/" + name);
    }
    const std::string bytes = cache_with(names);
    View name, path;
    for (std::size_t at = 0; !(path = parse::LoaderCache(bytes).next("libab", at, name)).empty();) {
      found.emplace_back(path);
    }
    ASSERT_EQ(found, expected);
  }
}

TEST(LoaderCache, SurvivesMutations) {
  const std::string cache = cache_with({"liba.so", "libb.so.1", "libc.so.6"});
  expect_for_mutations(properties::loader_cache, cache, 1000, 20000);
  expect_for_mutations(properties::loader_cache, "ld-1.7.0" + cache, 1000, 100);
  expect_for_mutations(properties::loader_cache, std::string("ld.so-1.7.0\0\0\0\0\0", 16) + cache,
                       1000, 20000);
}

TEST(Elf, ReadsAShim) {
  const std::string bytes = sample_shim();
  const parse::Elf image(bytes, cpu::kElfMachine);
  EXPECT_EQ(image.string(DT_SONAME), "libcudart.so.13");
  EXPECT_TRUE(image.note("cudashim").has_value());
  EXPECT_FALSE(image.note("cudashi").has_value());
  EXPECT_NE(image.function("cudaFree"), 0U);
  EXPECT_EQ(image.function("cudaFre"), 0U);
  EXPECT_EQ(image.function("malloc"), 0U);
  EXPECT_EQ(parse::Elf(bytes, cpu::kElfMachine + 1).fault(), parse::Fault::other_cpu);
}

TEST(Elf, CallsEveryCutThroughItsSegmentsTruncated) {
  const std::string bytes = sample_shim();
  for (std::size_t size = 4; size < bytes.size() / 2; size += 1 + size / 50) {
    ASSERT_EQ(parse::Elf(View(bytes.data(), size), cpu::kElfMachine).fault(),
              parse::Fault::truncated)
        << size;
  }
}

TEST(Elf, SurvivesMutations) {
  expect_for_mutations(properties::elf, sample_shim(), 1000, 3000);
  expect_for_mutations(properties::elf, sample_shim(), 20000, 1000);
}

TEST(PathList, GivesBackTheEntriesHoweverTheyArePadded) {
  Random random(3);
  for (int round = 0; round < 5000; ++round) {
    std::vector<std::string> entries(random() % 6), found;
    std::string list = random_text(random, ":; \"", 3);
    for (std::string& entry : entries) {
      entry = "/" + random_text(random, "ab /.-", 10) + "z";
      list += entry + random_text(random, " \t\r\"'", 3) + random_text(random, ":;\n", 3);
    }
    for (View rest = list, entry; !(entry = parse::next_entry(rest, ":;\n")).empty();)
      found.emplace_back(entry);
    ASSERT_EQ(found, entries) << list;
  }
}

TEST(PathList, SurvivesMutations) {
  expect_for_mutations(properties::path_list,
                       "\"/a/cuda-12/site-packages/b\":;~/c\r\nlibcudart-1a2b3c4d.so.13", 100,
                       20000);
}

TEST(Values, SwitchesAreReadInAnyLetterCase) {
  for (const char* on : {"1", " TRUE\r", "'yes'", "cublas,CUDA", "a; cuda ,"})
    EXPECT_TRUE(parse::selects(on, "cuda")) << on;
  for (const char* off : {"", "0", ",", "cudart", "false", "10"})
    EXPECT_FALSE(parse::selects(off, "cuda")) << off;
}

TEST(Values, FindsTheKernelModulesVersion) {
  EXPECT_EQ(parse::kernel_module_version(
                "NVRM version: NVIDIA UNIX x86_64 Kernel Module  570.86.15  Thu\nGCC 12.2"),
            "570.86.15");
  EXPECT_EQ(parse::kernel_module_version(
                "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.1  Release"),
            "580.1");
  EXPECT_EQ(parse::kernel_module_version("../../etc\n1.2"), "");
}

TEST(Names, KnowsALibraryUnderAuditwheelsHash) {
  for (const char* same : {"libcudart-1a2b3c4d.so.12", "libcudart-1a2b3c4d.so.12.4.127",
                           "libcudart-1a2b3c4d-00ff00ff.so.12"}) {
    EXPECT_TRUE(os::is_same_library(same, "libcudart.so.12")) << same;
  }
  for (const char* other : {"libcudart_stub.so", "libcudart-stub.so.12",
                            "libcudart-1a2b3c4d.so.120", "libcudart.so.13", "libcudart-1a2b3c4d"}) {
    EXPECT_FALSE(os::is_same_library(other, "libcudart.so.12")) << other;
  }
}

TEST(Names, ReadsTheCudaMajorOfAPath) {
  EXPECT_EQ(parse::cuda_major_of("/usr/local/cuda-12.4/lib64"), 12);
  EXPECT_EQ(parse::cuda_major_of("/env/lib/python3.11/site-packages/nvidia/cu13/lib"), 13);
  EXPECT_EQ(parse::cuda_major_of("/sdk/24.7/math_libs/12.5/lib64"), 12);
  EXPECT_EQ(parse::cuda_major_of("/home/12/cuda/lib/libcurand.so.10"), 0);
}

TEST(Names, OrdersVersionsByValue) {
  EXPECT_TRUE(version_less("cuda-12.9", "cuda-12.10"));
  EXPECT_TRUE(version_less("cuda-12", "cuda-12.0"));
  EXPECT_FALSE(version_less("cuda-13.0", "cuda-12.10"));
}

}  // namespace
}  // namespace cudashim
