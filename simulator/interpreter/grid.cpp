// Blocks, and the host's threads that run them.
#include <algorithm>
#include <cfenv>

#include "interpreter/lanes.hpp"

namespace cudashim::simulator::interpreter {

namespace {

using namespace std::chrono_literals;

constexpr u32 kRoundsBetweenTicks = 8;
constexpr u64 kClaimsOfEachThread = 32;
constexpr u64 kLargestClaim = 64;  // In blocks.
constexpr auto kBeforeMoreThreads = 200us;
constexpr auto kLongestWait = 5s;
constexpr auto kBeforeALine = 10s;

// Another block has failed, and its failure is the one to report.
struct Overtaken {};

u32 preset_value(const Preset& preset, const Warp& warp, int lane) {
  const Grid& grid = warp.worker->grid;
  const Launch& launch = grid.launch;
  const u32 thread = warp.number * kLanes + lane;
  switch (preset.kind) {
    case Preset::Kind::constant: return preset.value;
    case Preset::Kind::argument: {
      const std::size_t offset =
          std::min<std::size_t>(static_cast<u32>(preset.value), launch.arguments.size());
      u32 bits = 0;
      std::copy_n(launch.arguments.data() + offset,
                  std::min(sizeof bits, launch.arguments.size() - offset),
                  reinterpret_cast<std::byte*>(&bits));
      return bits;
    }
    case Preset::Kind::thread_index:
      return preset.value == 0   ? thread % launch.block[0]
             : preset.value == 1 ? thread / launch.block[0] % launch.block[1]
                                 : thread / launch.block[0] / launch.block[1];
    case Preset::Kind::block_size: return launch.block[preset.value];
    case Preset::Kind::grid_size: return launch.grid[preset.value];
    case Preset::Kind::block_index: return warp.block->index[preset.value];
    case Preset::Kind::multiprocessor: return warp.block->number % launch.multiprocessors;
    case Preset::Kind::multiprocessors: return launch.multiprocessors;
    case Preset::Kind::lane: return lane;
    case Preset::Kind::lanes_mask: {
      const u32 own = 1U << lane;
      const u32 parts[] = {own - 1, own, ~(own | (own - 1))};
      return (preset.value & 1 ? parts[0] : 0) | (preset.value & 2 ? parts[1] : 0) |
             (preset.value & 4 ? parts[2] : 0);
    }
    case Preset::Kind::warp: return warp.number;
    case Preset::Kind::dynamic_shared_start: return grid.program.shared_size;
    case Preset::Kind::dynamic_shared_size: return launch.dynamic_shared_memory;
    case Preset::Kind::workspace: return launch.is_cooperative ? kWorkspaceWindow >> 32 : 0;
  }
  return 0;
}

void fill_slot(Slot& slot, u32 value) { std::ranges::fill(slot.lanes, value); }

void fill(Warp& warp, const Preset& preset) {
  Slot& slot = warp.slots[preset.slot];
  fill_slot(slot, preset_value(preset, warp, 0));
  const bool differs = preset.kind == Preset::Kind::thread_index ||
                       preset.kind == Preset::Kind::lane || preset.kind == Preset::Kind::lanes_mask;
  for (int lane = 1; lane < kLanes && differs; ++lane)
    slot.lanes[lane] = preset_value(preset, warp, lane);
}

// A frame here is often larger than on a card, which keeps much of it in registers.
std::size_t stack_size_of(const Grid& grid) {
  std::size_t size = 0;
  for (const Function& function : grid.program.functions) size += function.frame_size;
  if (grid.program.may_recurse) size += std::max<std::size_t>(4 * grid.launch.stack_limit, 8 << 10);
  return std::min<std::size_t>(size, 4 << 20) / 32 * 32;
}

std::unique_ptr<Block> new_block(Worker& worker) {
  const Program& program = worker.grid.program;
  const Launch& launch = worker.grid.launch;
  const u32 warps = (launch.block[0] * launch.block[1] * launch.block[2] + kLanes - 1) / kLanes;
  const std::size_t shared_size = program.shared_size + launch.dynamic_shared_memory;
  const std::size_t stack_size = stack_size_of(worker.grid);
  const std::size_t shared_slots = shared_size / sizeof(Slot) + 1;
  const std::size_t local_slots = stack_size * kLanes / sizeof(Slot);
  // A handler that takes a register for a wider one than it is stays inside.
  const std::size_t slots = program.slots + 4;
  auto block = std::make_unique<Block>();
  block->slots.resize(warps * slots);
  block->memory.resize(shared_slots + warps * local_slots);
  if (launch.is_watched) block->shadow.resize(block->memory.size() * sizeof(Slot));
  const auto region_at = [&](Address start, std::size_t size, std::size_t slot) {
    return Region{start, size, reinterpret_cast<std::byte*>(block->memory.data() + slot),
                  launch.is_watched ? block->shadow.data() + slot * sizeof(Slot) : nullptr};
  };
  block->shared = region_at(kSharedWindow, shared_size, 0);
  for (u32 number = 0; number < warps; ++number) {
    Warp& warp = block->warps.emplace_back(
        Warp{&block->slots[number * slots], block.get(), &worker, program.instructions, number});
    warp.local = region_at(kLocalWindow, stack_size, shared_slots + number * local_slots);
    warp.local.lane_stride = stack_size;
    if (launch.is_watched) warp.unknown.resize(slots);
    for (const Preset& preset : program.presets) fill(warp, preset);
    for (const Instruction& each : program.invariants) each.run(warp, each, kAllLanes);
  }
  return block;
}

// Its memory is cleared, so that a result does not depend on which block had it before.
void begin_block(Block& block, u64 number, const Grid& grid) {
  const auto [width, height, depth] = grid.launch.grid;
  const u32 threads = grid.launch.block[0] * grid.launch.block[1] * grid.launch.block[2];
  block.number = number;
  block.index = {static_cast<unsigned>(number % width),
                 static_cast<unsigned>(number / width % height),
                 static_cast<unsigned>(number / width / height)};
  block.live_warps = block.warps.size();
  std::fill_n(block.barriers.begin(), grid.program.barriers, Barrier{});
  std::memset(block.shared.bytes, 0, (block.shared.size + 31) / 32 * 32);
  std::ranges::fill(block.shadow, Shadow::known);
  if (grid.launch.checks_races) {
    std::fill_n(block.shared.shadow, block.shared.size, Shadow::unwritten);
    const Place reserved = grid.program.reserved_shared;
    std::fill_n(block.shared.shadow + reserved.offset, reserved.size, Shadow::known);
    block.accesses.assign(block.shared.size + sizeof(Slot), {});
  }
  const u32 frame_size = grid.program.functions.front().frame_size;
  for (Warp& warp : block.warps) {
    warp.live = kAllLanes >> (kLanes - std::min<u32>(kLanes, threads - warp.number * kLanes));
    warp.paths.clear();
    warp.paths.push_back({0, warp.live});
    warp.last_pause = block.synchronizations - 1;
    warp.clock = warp.loops = 0;
    warp.has_polled = warp.has_changed_memory = false;
    std::ranges::fill(warp.unknown, 0);
    for (int lane = 0; lane < kLanes && (frame_size != 0 || !grid.program.calls.empty()); ++lane) {
      std::memset(warp.local_bytes(lane, 0), 0, std::min<std::size_t>(frame_size, warp.local.size));
      warp.calls[lane].clear();
    }
  }
  for (const Preset& preset : grid.program.presets_of_block) {
    const u32 value = preset_value(preset, block.warps.front(), 0);
    for (const Warp& warp : block.warps) fill_slot(warp.slots[preset.slot], value);
  }
}

// Whatever the program has set for its own arithmetic does not hold for a kernel's.
struct DefaultArithmetic {
  DefaultArithmetic() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultArithmetic() { std::fesetenv(&saved); }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;

  std::fenv_t saved = {};
};

[[noreturn]] void fail_for_wait(const Block& block, const std::string& what) {
  const Warp& warp =
      *std::ranges::find_if(block.warps, [](const Warp& each) { return each.live != 0; });
  const auto spinning = std::ranges::find(warp.paths, Path::State::has_yielded, &Path::state);
  const Path& path = spinning != warp.paths.end() ? *spinning : *warp.paths.begin();
  fault(warp, warp.worker->grid.program.instructions[path.next], std::countr_zero(path.lanes),
        kTimeout, what);
}

}  // namespace

void run(const Program& program, const Launch& launch, Machine& machine, std::string& output) {
  Grid grid = {program, launch, machine, u64{launch.grid[0]} * launch.grid[1] * launch.grid[2]};
  Worker(grid, true).run();
  for (const auto& [number, text] : grid.outputs) {
    if (number <= grid.first_failed_block) output += text;
  }
  if (grid.failure != nullptr) std::rethrow_exception(grid.failure);
}

Worker::Worker(Grid& grid, bool is_first) : grid(grid), is_first_(is_first) {}

Worker::~Worker() {
  for (std::thread& helper : helpers_) helper.join();
}

// Of several failures that of the first block counts, so that the same run says the same.
void Worker::run() {
  const DefaultArithmetic arithmetic;
  try {
    run_blocks();
  } catch (const Overtaken&) {
    return;
  } catch (...) {
    const std::lock_guard lock(grid.lock);
    const u64 number = current_ != nullptr ? current_->number : 0;
    if (current_ != nullptr) grid.outputs[number] = current_->output;
    if (number >= grid.first_failed_block) return;
    grid.first_failed_block = number;
    grid.failure = std::current_exception();
  }
}

// One block runs at a time. Only if it waits are more started, as many as a card would hold.
void Worker::run_blocks() {
  std::optional<Grid::Clock::time_point> waiting_since;
  u32 rounds = 0;
  while (grid.launch.is_cooperative && admit_block()) continue;
  while (!resident_.empty() || admit_block()) {
    bool has_got_on = false;
    for (auto& block : resident_) {
      const Progress progress = advance(*block);
      has_got_on = has_got_on || progress != Progress::none;
      if (progress == Progress::finished) retire(block);
    }
    std::erase(resident_, nullptr);
    if (++rounds % kRoundsBetweenTicks == 0) tick();
    for (std::size_t more = has_got_on ? 0 : resident_.size(); more > 0; --more) {
      if (resident_.size() < grid.launch.most_blocks_at_once && admit_block()) has_got_on = true;
    }
    if (has_got_on || !waiting_since)
      waiting_since = has_got_on ? std::nullopt : std::optional(Grid::Clock::now());
    if (waiting_since && Grid::Clock::now() - *waiting_since > kLongestWait) {
      fail_for_wait(
          *resident_.front(),
          "it has waited for 5 seconds for memory that nothing changes. The simulator runs one"
          " kernel at a time, and the host goes on only after it");
    }
  }
}

bool Worker::admit_block() {
  if (next_block_ == end_of_claim_) {
    // Several at once, or the threads of a kernel with short blocks would queue for the counter.
    const u64 share = grid.blocks / grid.launch.threads / kClaimsOfEachThread;
    const u64 count = grid.is_on_one_thread() ? 1 : std::clamp<u64>(share, 1, kLargestClaim);
    next_block_ = grid.next_block.fetch_add(count);
    end_of_claim_ = next_block_ + count;
  }
  const u64 number = next_block_++;
  if (number >= grid.blocks || number > grid.first_failed_block) return false;
  if (spare_.empty()) spare_.push_back(new_block(*this));
  resident_.push_back(std::move(spare_.back()));
  spare_.pop_back();
  begin_block(*resident_.back(), number, grid);
  return true;
}

Worker::Progress Worker::advance(Block& block) {
  current_ = &block;
  bool has_got_on = false;
  for (Warp& warp : block.warps) has_got_on = run_warp(warp) || has_got_on;
  if (block.live_warps == 0) return Progress::finished;
  const auto can_run = [](const Warp& warp) {
    return std::ranges::any_of(
        warp.paths, [](const Path& path) { return path.state <= Path::State::has_yielded; });
  };
  if (std::ranges::none_of(block.warps, can_run))
    fail_for_wait(block, "it waits for threads that wait elsewhere, and so would never end");
  return has_got_on ? Progress::some : Progress::none;
}

void Worker::retire(std::unique_ptr<Block>& block) {
  if (!block->output.empty()) {
    const std::lock_guard lock(grid.lock);
    grid.outputs[block->number] = std::exchange(block->output, {});
  }
  spare_.push_back(std::move(block));
}

void Worker::tick() {
  if (current_ != nullptr && current_->number > grid.first_failed_block) throw Overtaken{};
  if (!is_first_ || has_said_it_is_slow_) return;
  const auto elapsed = Grid::Clock::now() - grid.start;
  if (elapsed > kBeforeMoreThreads && !std::exchange(has_started_helpers_, true)) {
    const u64 blocks_left = grid.blocks - std::min<u64>(grid.next_block, grid.blocks);
    const u64 count =
        grid.is_on_one_thread() ? 0 : std::min<u64>(grid.launch.threads - 1, blocks_left);
    while (helpers_.size() < count)
      helpers_.emplace_back([&shared = grid] { Worker(shared, false).run(); });
  }
  if (elapsed > kBeforeALine) {
    const std::lock_guard lock(grid.lock);
    has_said_it_is_slow_ = true;
    grid.machine.say(std::string(grid.launch.name) + " has run for 10 seconds, and has begun " +
                     std::to_string(std::min<u64>(grid.next_block, grid.blocks)) + " of its " +
                     std::to_string(grid.blocks) +
                     " blocks. With --compute none, kernels are skipped.");
  }
}

const Region* Worker::find_region(Warp& warp, const Instruction& instruction, Address address) {
  for (const Region* window : {&warp.block->shared, &warp.local}) {
    if (address - window->start < window->size) return window;
  }
  const auto holder = [&]() -> const Region* {
    const auto after = regions_.upper_bound(address);
    const Region* before = after != regions_.begin() ? &std::prev(after)->second : nullptr;
    return before != nullptr && address - before->start < before->size ? before : nullptr;
  };
  if (regions_.empty()) {
    regions_[kParameterWindow] = {kParameterWindow, grid.launch.arguments.size(),
                                  grid.launch.arguments.data(), nullptr, false};
    regions_[kWorkspaceWindow] = {kWorkspaceWindow, sizeof grid.workspace,
                                  reinterpret_cast<std::byte*>(grid.workspace.data())};
  }
  if (holder() == nullptr) {
    const std::lock_guard lock(grid.lock);
    if (const auto region = grid.machine.region_at(address)) regions_[region->start] = *region;
  }
  const Region* found = holder();
  return found != nullptr ? &(recent_for(instruction) = *found) : nullptr;
}

void Worker::forget_regions() {
  recent_.fill({});
  regions_.clear();
}

}  // namespace cudashim::simulator::interpreter
