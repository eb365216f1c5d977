// The barriers that a kernel keeps in shared memory.
#include "interpreter/accesses.hpp"
#include "interpreter/form.hpp"

namespace cudashim::simulator::interpreter {

namespace {

// PTX leaves the 64 bits of an mbarrier open.
struct MemoryBarrier {
  u64 pending : 20, expected : 20, phase : 2;
  u64 pending_bytes : 22;  // Of bulk copies. It wraps around if a copy ends before it is expected.
};

enum class BarrierUse : u8 {
  initialize,
  expect_bytes,
  complete_bytes,
  arrive,
  arrive_and_drop,
  test_state,
  test_parity
};

void use_barrier(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto use = static_cast<BarrierUse>(instruction.options);
  ++warp.block->synchronizations;
  for (const int lane : Each{lanes}) {
    const Address address =
        generic_address(source(warp, instruction, 0), lane, instruction.offset, instruction.space);
    const Reached found = reach(warp, instruction, lane, address, 8,
                                use == BarrierUse::initialize ? Access::write : Access::update);
    if (found.is_unknown || is_unknown(warp, instruction.from[1], lane)) throw Abandoned{};
    auto& barrier = *reinterpret_cast<MemoryBarrier*>(found.bytes);
    const MemoryBarrier before = barrier;
    const u32 count = source(warp, instruction, 1)->lanes[lane];
    if (use == BarrierUse::initialize) {
      barrier = {count, count, 0, 0};
    } else if (use <= BarrierUse::complete_bytes) {
      barrier.pending_bytes += use == BarrierUse::expect_bytes ? count : 0 - count;
    } else if (use <= BarrierUse::arrive_and_drop) {
      barrier.expected -= use == BarrierUse::arrive_and_drop ? count : 0;
      barrier.pending -= count;
      set(destination(warp, instruction, 0), lane, std::bit_cast<u64>(before));
    } else {
      const u64 phase =
          use == BarrierUse::test_parity
              ? count
              : std::bit_cast<MemoryBarrier>(get<u64>(source(warp, instruction, 1), lane)).phase;
      set(destination(warp, instruction, 0), lane, (barrier.phase ^ phase) % 2 != 0);
    }
    if (use < BarrierUse::test_state && barrier.pending == 0 && barrier.pending_bytes == 0) {
      barrier.pending = barrier.expected;
      ++barrier.phase;
    }
  }
  (use >= BarrierUse::test_state ? warp.has_polled : warp.has_changed_memory) = true;
  if (instruction.to_count != 0)
    set_unknown(warp, instruction.to[0], instruction.size_of_destination(0), lanes, 0);
}

void emit_barrier_use(Form& form, BarrierUse use, Pointer pointer, Value operand,
                      std::vector<Value> to) {
  form.emit({{.run = use_barrier,
              .options = static_cast<u32>(use),
              .offset = pointer.offset,
              .role = Role::atomic,
              .space = pointer.space},
             std::move(to),
             {pointer.base, operand}});
}

Pointer barrier_at(Form& form, std::size_t operand) {
  form.require(form.take("b64"));
  return form.pointer(operand, form.take_space());
}

void memory_barrier(Form& form) {
  constexpr Type kWord = Type::of<u32>();
  form.ignore({"release", "acquire", "relaxed", "cta", "cluster", "noComplete"});
  if (form.take("inval")) return form.ignore_all();
  if (form.take("pending_count") && form.take("b64")) {
    return form.map(scalar(
        [](u64 state) { return static_cast<u32>(std::bit_cast<MemoryBarrier>(state).pending); }));
  }
  if (form.take("init"))
    return emit_barrier_use(form, BarrierUse::initialize, barrier_at(form, 0), form.in(1, kWord),
                            {});
  if (const int arrival = form.take_one_of({"arrive", "arrive_drop"}); arrival >= 0) {
    const Pointer barrier = barrier_at(form, 1);
    Value count = form.operand_count() > 2 ? form.in(2, kWord) : form.constant(1);
    if (form.take("expect_tx")) {
      emit_barrier_use(form, BarrierUse::expect_bytes, barrier, count, {});
      count = form.constant(1);
    }
    return emit_barrier_use(form, arrival == 0 ? BarrierUse::arrive : BarrierUse::arrive_and_drop,
                            barrier, count, {form.out(0, Type::of<u64>())});
  }
  if (const int change = form.take_one_of({"expect_tx", "complete_tx"}); change >= 0) {
    return emit_barrier_use(form,
                            change == 0 ? BarrierUse::expect_bytes : BarrierUse::complete_bytes,
                            barrier_at(form, 0), form.in(1, kWord), {});
  }
  form.require(form.take_one_of({"test_wait", "try_wait"}) >= 0);
  const bool is_parity = form.take("parity");
  const Value state = form.in(2, is_parity ? kWord : Type::of<u64>());
  emit_barrier_use(form, is_parity ? BarrierUse::test_parity : BarrierUse::test_state,
                   barrier_at(form, 1), state, {form.out(0, Type::of<bool>())});
}

}  // namespace

// The copies are done already. Without noinc the count would go up first, and so stay the same.
void arrive_after_copies(Form& form) {
  form.require(form.take("arrive"));
  if (!form.take("noinc")) return form.ignore_all();
  emit_barrier_use(form, BarrierUse::arrive, barrier_at(form, 0), form.constant(1),
                   {form.builder.registers().temporary(2)});
}

void complete_bulk_copy(Form& form, std::size_t address, Value size) {
  emit_barrier_use(form, BarrierUse::complete_bytes, form.pointer(address, Space::shared), size,
                   {});
}

std::span<const Family> mbarrier_instructions() {
  static constexpr Family kAll[] = {{"mbarrier", memory_barrier}};
  return kAll;
}

}  // namespace cudashim::simulator::interpreter
