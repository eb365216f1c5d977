// What the program has done: for the line at exit, for --report, and for --fail.
#pragma once

#include <map>
#include <vector>

#include "model/kernels.hpp"

namespace cudashim::simulator {

struct Calls {
  std::uint64_t count = 0;
  std::uint64_t not_simulated = 0;
  std::vector<Failure> failures;
};

struct Launch {
  const std::string* kernel;
  int device;
  Shape shape;
};

// One name serves all the symbols of a function, such as those with _v2 or _ptsz.
std::string function_of(std::string_view symbol);

class Tally {
 public:
  static constexpr std::size_t kMostLaunchesKept = 1 << 14;

  Tally();

  Calls& calls_of(std::string_view symbol);
  // Counts the call, and fails if it was asked to.
  void begin_call(Calls& calls);
  void count_copy(bool is_from_device, bool is_to_device, std::size_t bytes);
  void note_launch(const Launch& launch);
  // The oldest first.
  [[nodiscard]] std::vector<Launch> recent_launches() const;
  void forget_launches();

  void after_fork_in_child();
  void at_exit();

  std::map<std::string, std::uint64_t> kernels;  // The launches of each.
  std::uint64_t unknown_reads = 0;
  bool is_unguarded = false;

 private:
  struct Copies {
    std::uint64_t count;
    std::uint64_t bytes;
  };

  void begin_report();
  void write_report();

  std::map<std::string, Calls> calls_;
  std::array<Copies, 4> copies_ = {};
  std::vector<Launch> launches_;
  std::uint64_t launches_listed_ = 0;
  std::uint64_t launch_count_ = 0;
  bool is_begun_ = false;
  std::string report_path_;
};

}  // namespace cudashim::simulator
