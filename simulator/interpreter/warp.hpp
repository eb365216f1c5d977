// What a running kernel consists of: a grid, its blocks, and their warps.
#pragma once

#include <atomic>
#include <bit>
#include <chrono>
#include <mutex>
#include <thread>

#include "interpreter/program.hpp"

namespace cudashim::simulator::interpreter {

// The driver's codes.
constexpr int kIllegalAddress = 700;
constexpr int kTimeout = 702;
constexpr int kAssertion = 710;
constexpr int kMisaligned = 716;
constexpr int kInvalidProgramCounter = 718;
constexpr int kLaunchFailed = 719;

// For `for (const int lane : Each{mask})`.
struct Each {
  Mask rest;

  [[nodiscard]] Each begin() const { return *this; }
  static Each end() { return {0}; }
  int operator*() const { return std::countr_zero(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const Each&) const = default;
};

// Lanes of a warp that are at the same instruction.
struct Path {
  enum class State : u8 { ready, has_yielded, waits_for_lanes, waits_at_barrier };

  u32 next;
  Mask lanes;
  u32 depth = 0;  // Of calls.
  State state = State::ready;
  u32 awaited = 0;  // The lanes, or the barrier.
};

// No lane is on two paths, so there are never more than lanes.
class Paths {
 public:
  Path* begin() { return paths_.data(); }
  Path* end() { return paths_.data() + size_; }
  [[nodiscard]] const Path* begin() const { return paths_.data(); }
  [[nodiscard]] const Path* end() const { return paths_.data() + size_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  Path& operator[](std::size_t index) { return paths_[index]; }
  Path& back() { return paths_[size_ - 1]; }
  void push_back(const Path& path) { paths_[size_++] = path; }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }

 private:
  std::size_t size_ = 0;
  std::array<Path, kLanes> paths_ = {};
};

// A call that has not returned, of one lane.
struct Activation {
  u32 call;  // The instruction.
  const Function* callee;
  std::vector<u32> saved;  // The caller's registers, which recursion could overwrite.
};

struct Block;
class Worker;

struct Warp {
  Slot* slots;
  Block* block;
  Worker* worker;
  std::span<const Instruction> code;
  u32 number;
  Mask live = 0;
  Mask together = 0;  // In a collective instruction: all that take part, on whichever path.
  const Slot* exchanged = nullptr;  // And their values.
  std::vector<Slot> gathered = {};  // Those, where they have come on several paths.
  Region local = {};
  std::vector<Mask> unknown = {};  // For each slot, if the launch is watched.
  u64 clock = 0;
  u32 synchronizations = 0;
  u32 loops = 0;  // Since it last looked whether to yield.
  bool has_polled = false;
  bool has_changed_memory = false;
  bool has_got_on = false;  // In this turn it has done more than wait.
  bool is_paused = false;
  u32 last_pause = 0;  // The block's count of synchronisations then.
  Paths paths = {};
  std::array<std::vector<Activation>, kLanes> calls = {};

  [[nodiscard]] std::byte* local_bytes(int lane, std::size_t offset) const {
    return local.bytes + std::size_t{local.lane_stride} * lane + offset;
  }
};

struct Barrier {
  std::array<Mask, 32> arrived = {};  // Of each warp.
  u32 whole_warps = 0;
  u32 expected_warps = 0;  // 0 for all that are alive.
  u32 votes = 0;
  u32 votes_in_favour = 0;
  bool has_unknown_vote = false;
};

// The last accesses to a byte of shared memory.
struct SharedAccesses {
  struct One {
    const Instruction* instruction = nullptr;
    u32 thread = 0;
    u32 block_time = 0;  // How many synchronisations came before it.
    u32 warp_time = 0;
    std::optional<u8> stored = std::nullopt;  // By a plain store.
  };
  One write;
  One read;
  One other_read;  // By another thread.
};

struct Block {
  u64 number = 0;
  std::array<unsigned, 3> index = {};
  std::vector<Warp> warps;
  u32 live_warps = 0;
  std::array<Barrier, 16> barriers = {};
  Region shared;
  u32 synchronizations = 0;
  std::string output;

  std::vector<Slot> slots;
  std::vector<Slot> memory;  // The shared, and then each warp's local memory.
  std::vector<Shadow> shadow;
  std::vector<SharedAccesses> accesses;
};

// What the host's threads share of one launch.
struct Grid {
  using Clock = std::chrono::steady_clock;

  const Program& program;
  const Launch& launch;
  Machine& machine;
  u64 blocks;
  Clock::time_point start = Clock::now();
  std::atomic<u64> next_block = 0;
  std::atomic<u64> first_failed_block = ~u64{0};
  std::array<u32, 4> workspace = {};

  std::mutex lock = {};  // For the machine, and all below.
  std::exception_ptr failure = nullptr;
  std::map<u64, std::string> outputs = {};
  std::set<const Instruction*> reported = {};

  [[nodiscard]] bool is_on_one_thread() const {
    return program.depends_on_order || launch.checks_races || launch.is_cooperative ||
           launch.threads == 1;
  }
};

// One of the host's threads.
class Worker {
 public:
  Worker(Grid& grid, bool is_first);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  void run();
  // From time to time, also within a block: starts the other threads, and looks at the clock.
  void tick();

  // The one that holds this generic address, or null.
  const Region* region_at(Warp& warp, const Instruction& instruction, Address address) {
    const Region& last = recent_for(instruction);
    return address - last.start < last.size ? &last : find_region(warp, instruction, address);
  }
  void forget_regions();

  Grid& grid;

 private:
  enum class Progress : u8 { none, some, finished };

  const Region* find_region(Warp& warp, const Instruction& instruction, Address address);
  Region& recent_for(const Instruction& instruction) {
    return recent_[reinterpret_cast<std::uintptr_t>(&instruction) / sizeof instruction %
                   recent_.size()];
  }
  bool admit_block();
  Progress advance(Block& block);
  void retire(std::unique_ptr<Block>& block);
  void run_blocks();

  bool is_first_;
  std::vector<std::thread> helpers_;
  std::vector<std::unique_ptr<Block>> resident_;
  std::vector<std::unique_ptr<Block>> spare_;
  std::array<Region, 256> recent_ = {};
  std::map<Address, Region> regions_;
  const Block* current_ = nullptr;
  u64 next_block_ = 0;  // Of those that this thread has claimed.
  u64 end_of_claim_ = 0;
  bool has_started_helpers_ = false;
  bool has_said_it_is_slow_ = false;
};

// Runs it until it ends, has to wait, or yields. Gives whether it got anywhere.
bool run_warp(Warp& warp);

// "fill, at kernel.cu:12, thread (3,0,0) of block (1,0,0)"
std::string whereabouts(const Warp& warp, const Instruction& instruction, int lane,
                        const std::string& line = "");
std::string source_line_of(const Program& program, const Instruction& instruction);
[[noreturn]] void fault(const Warp& warp, const Instruction& instruction, int lane, int code,
                        const std::string& what);

}  // namespace cudashim::simulator::interpreter
