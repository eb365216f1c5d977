// A kernel after decoding: one array of instructions for it and for all that it calls.
#pragma once

#include <deque>

#include "interpreter/interpreter.hpp"

namespace cudashim::simulator::interpreter {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

constexpr int kLanes = 32;
using Mask = u32;  // A bit for each lane.
constexpr Mask kAllLanes = ~Mask{0};

// 32 bits for each lane. A register of 64 bits is two slots in a row, the low halves first, so that
// every register can be read as one of 32 bits. A predicate is all ones or all zeros.
struct alignas(64) Slot {
  u32 lanes[kLanes];
};

// Generic addresses of the spaces that are not the card's memory. No host has these.
constexpr Address kSharedWindow = Address{1} << 56;
constexpr Address kLocalWindow = Address{2} << 56;
constexpr Address kParameterWindow = Address{3} << 56;
constexpr Address kFunctionWindow = Address{4} << 56;
constexpr Address kWorkspaceWindow = Address{5} << 56;  // For a cooperative launch's barrier.

struct Warp;
struct Instruction;
using Handler = void (*)(Warp& warp, const Instruction& instruction, Mask lanes);

// Those after `atomic` end a basic block, and are the scheduler's.
enum class Role : u8 {
  compute,
  load,  // For all three the first source is the address.
  store,
  atomic,
  collective,  // Of lanes of one warp, which the first source names.
  pause,       // See Builder::drop_needless_pauses.
  barrier,
  branch,
  indirect_branch,
  call,
  return_,
  exit,
};

enum class Space : u8 { generic, shared, local };  // A global address is a generic one.

struct Instruction {
  static constexpr u32 kNoGuard = ~u32{0};

  Handler run = nullptr;
  // The first operands again, in bytes from the warp's first slot. That saves a step in most
  // handlers.
  u32 first_destination = 0;
  std::array<u32, 3> first_sources = {};
  const u32* to = nullptr;  // The numbers of slots.
  const u32* from = nullptr;
  u32 guard = kNoGuard;
  Mask guard_flip = 0;
  Mask dead_lanes = 0;      // All, if no inactive lane needs the destination's old value.
  u32 options = 0;          // The handler's own.
  s64 offset = 0;           // Added to an address; or a branch's target; or the number of a call.
  Handler inner = nullptr;  // For a handler that wraps another.
  // For a load or a store whose address is base + first source * scale, with one base for all
  // lanes.
  u32 scale = 0;
  u32 base = 0;  // A slot.
  bool has_signed_index = false;
  Role role = Role::compute;
  Space space = Space::generic;
  bool is_polling = false;  // It may see another thread's write, and so be part of a wait for one.
  bool exchanges = false;   // A collective one, whose second source the other lanes read.
  bool has_access = false;  // A collective one, whose second source is an address.
  u8 to_count = 0;
  u8 from_count = 0;

  // In slots. The sizes follow the numbers.
  [[nodiscard]] u32 size_of_destination(int index) const { return from[from_count + index]; }
  [[nodiscard]] u32 size_of_source(int index) const { return from[from_count + to_count + index]; }
};

constexpr u32 kOnlyArrives = 4;  // The options of a barrier that does not wait.

// Where an instruction came from.
struct Origin {
  const PtxModule* module;
  const char* text;
  SourceLine source;
};

// Bytes in a function's frame of local memory.
struct Place {
  u32 offset;
  u32 size;
};

struct Function {
  Found<PtxFunction> source;
  u32 entry = 0;
  u32 frame_size = 0;
  u32 frame_pointer = 0;  // A slot.
  u32 first_slot = 0;     // Of those that keep values from one basic block to another.
  u32 end_slot = 0;
  std::vector<Place> parameters = {};
  std::vector<Place> results = {};
  std::string lack = {};  // Why it could not be decoded. Only an indirect call can reach it then.
};

struct Call {
  // A function of the driver's. It gets each argument as a number.
  using BuiltIn = u64 (*)(Warp& warp, const Instruction& call, int lane,
                          std::span<const u64> arguments);

  const Function* caller;
  const Function* callee = nullptr;  // With neither of the two, the first source has its address.
  BuiltIn built_in = nullptr;
  std::vector<Place> arguments = {};
  std::vector<Place> results = {};
};

// A slot that is filled before a warp starts.
struct Preset {
  enum class Kind : u8 {
    constant,
    argument,      // The value is its offset.
    thread_index,  // For these four the value is the axis.
    block_size,
    grid_size,
    block_index,
    multiprocessor,
    multiprocessors,
    lane,
    lanes_mask,  // The value has bits for lower, equal and higher lanes.
    warp,
    dynamic_shared_start,
    dynamic_shared_size,
    workspace,  // The high half of its address.
  };

  u32 slot;
  Kind kind;
  u64 value;
};

struct Program {
  std::vector<Instruction> instructions;
  std::vector<Origin> origins;          // One for each instruction.
  std::vector<Instruction> invariants;  // They run once, after the presets, and not for each block.
  std::vector<u32> operands;
  std::deque<Function> functions;  // The kernel is the first.
  std::vector<Call> calls;
  std::vector<std::vector<u32>> branch_tables;
  std::vector<std::shared_ptr<const struct MatrixForm>> matrices;
  std::vector<Preset> presets;
  std::vector<Preset> presets_of_block;  // Those that change from one block to the next.
  u32 slots = 0;
  u32 barriers = 0;             // That it may use.
  std::size_t shared_size = 0;  // Of its static shared memory, aligned for the dynamic.
  Place reserved_shared = {};   // Within that. A kernel may read it before it writes it.
  bool may_recurse = false;
  bool depends_on_order = false;  // Of its blocks. It then runs on one thread, so that it repeats.
};

}  // namespace cudashim::simulator::interpreter
