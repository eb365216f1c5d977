#include "search/candidate.hpp"

#include <iterator>

namespace cudashim {
namespace {

struct Wording {
  char key[14];
  char words[23];
};

// In the order of Verdict.
constexpr Wording kWordings[] = {
    {"usable", "usable"},
    {"missing", "not there"},
    {"no-folder", "does not exist"},
    {"shim", "a cudashim stub"},
    {"link-stub", "NVIDIA's link stub"},
    {"other-library", "another library"},
    {"other-major", "for another CUDA major"},
    {"other-cpu", "for another CPU"},
    {"empty", "empty file"},
    {"truncated", "truncated file"},
    {"not-a-library", "not a shared library"},
    {"dangling", "dangling link"},
    {"unreadable", "not readable"},
    {"too-long", "path too long"},
    {"incomplete", "a part is missing"},
    {"load-failed", "cannot be loaded"},
};
static_assert(std::size(kWordings) == static_cast<std::size_t>(Verdict::load_failed) + 1);

}  // namespace

const char* key_of(Verdict verdict) { return kWordings[static_cast<int>(verdict)].key; }

Text reason_for(Arena& arena, const Target& target, const Candidate& candidate) {
  const char* words = kWordings[static_cast<int>(candidate.verdict)].words;
  if (candidate.verdict == Verdict::other_major && target.shares_major)
    words = "another major release";
  return arena.join(words, candidate.detail.empty() ? "" : ": ", candidate.detail);
}

}  // namespace cudashim
