// Atomic operations.
#include "interpreter/accesses.hpp"
#include "interpreter/instructions/formats.hpp"

namespace cudashim::simulator::interpreter {

namespace {

enum class Update : u8 { add, min, max, and_, or_, xor_, exchange, compare, increment, decrement };

struct AtomicSetting {
  u32 update : 4, kind : 4, bits : 8, count : 2, flushes : 14;
};

u64 updated_float(AtomicSetting how, u64 old, u64 value) {
  const auto kind = static_cast<Type::Kind>(how.kind);
  if (kind == Type::Kind::float_ && how.bits == 64)
    return std::bit_cast<u64>(std::bit_cast<double>(old) + std::bit_cast<double>(value));
  if (kind == Type::Kind::float_) {
    const auto flushed = [&](u32 bits) {
      return how.flushes && (bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits;
    };
    return flushed(std::bit_cast<u32>(std::bit_cast<float>(flushed(old)) +
                                      std::bit_cast<float>(flushed(value))));
  }
  const Format format = format_of(kind);
  u64 result = 0;
  for (u32 shift = 0; shift < 16U * how.count; shift += 16) {
    result |= u64{format.bits_of(sum_rounded_to_odd(format.value_of(old >> shift & 0xffff),
                                                    format.value_of(value >> shift & 0xffff)))}
              << shift;
  }
  return result;
}

template <typename U>
U updated(AtomicSetting how, U old, U value, U replacement) {
  using S = std::make_signed_t<U>;
  const auto kind = static_cast<Type::Kind>(how.kind);
  const bool is_less =
      kind == Type::Kind::signed_ ? static_cast<S>(value) < static_cast<S>(old) : value < old;
  switch (static_cast<Update>(how.update)) {
    case Update::add:
      return kind <= Type::Kind::signed_ ? old + value : updated_float(how, old, value);
    case Update::min: return is_less ? value : old;
    case Update::max: return is_less ? old : value;
    case Update::and_: return old & value;
    case Update::or_: return old | value;
    case Update::xor_: return old ^ value;
    case Update::exchange: return value;
    case Update::compare: return old == value ? replacement : old;
    case Update::increment: return old >= value ? 0 : old + 1;
    case Update::decrement: return old == 0 || old > value ? value : old - 1;
  }
  return old;
}

// The lanes take their turns in order.
template <typename U>
void update(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto how = std::bit_cast<AtomicSetting>(instruction.options);
  const Slot* values = source(warp, instruction, 1);
  const Slot* replacements = source(warp, instruction, instruction.from_count - 1);
  const bool is_alone = warp.worker->grid.is_on_one_thread();
  Slot results[2] = {};
  Mask unknown = 0;
  warp.has_polled |= instruction.to_count != 0;
  for (Mask left = lanes; left != 0;) {
    Located found;
    locate(warp, instruction, left, sizeof(U), Access::update, found);
    const bool is_shared = found.region->start == kSharedWindow;
    how.flushes = !is_shared;
    for (const int lane : Each{found.lanes}) {
      auto* word = reinterpret_cast<U*>(found.base + found.offsets.lanes[lane]);
      U old = std::atomic_ref(*word).load(std::memory_order_relaxed);
      U next = updated(how, old, get<U>(values, lane), get<U>(replacements, lane));
      if (is_shared || is_alone) *word = next;
      while (!is_shared && !is_alone && !std::atomic_ref(*word).compare_exchange_weak(old, next)) {
        next = updated(how, old, get<U>(values, lane), get<U>(replacements, lane));
      }
      warp.has_changed_memory |= next != old;
      set(results, lane, old);
      if (found.region->shadow == nullptr) continue;
      const bool gives_unknown =
          is_unknown(warp, instruction.from[1], lane) ||
          is_unknown(warp, instruction.from[instruction.from_count - 1], lane);
      const std::size_t offset = reinterpret_cast<std::byte*>(word) - found.region->bytes;
      if (watch(warp, instruction, lane, *found.region, offset, sizeof(U), Access::update,
                gives_unknown))
        unknown |= 1U << lane;
    }
    left &= ~found.lanes;
  }
  if (instruction.to_count == 0) return;
  for (int half = 0; half < kSlotsOf<U>; ++half)
    assign(destination(warp, instruction, 0)[half], results[half], lanes);
  set_unknown(warp, instruction.to[0], kSlotsOf<U>, lanes, unknown);
}

// The commonest: counting in shared memory, which only this thread of the host's has.
void count_in_shared_memory(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (instruction.to_count != 0 || !warp.unknown.empty())
    return instruction.inner(warp, instruction, lanes);
  const Slot& values = *source(warp, instruction, 1);
  warp.has_changed_memory = true;
  for (Located found; lanes != 0; lanes &= ~found.lanes) {
    locate(warp, instruction, lanes, sizeof(u32), Access::update, found);
    std::byte* const base = found.base;
    for_each_lane(found.lanes, [&](int lane) {
      *reinterpret_cast<u32*>(base + found.offsets.lanes[lane]) += values.lanes[lane];
    });
  }
}

void atomic(Form& form) {
  if (form.has("release") || form.has("acq_rel")) emit_fence(form);
  const bool has_order = form.take_one_of({"acquire", "release", "acq_rel"}) >= 0;
  form.ignore({"relaxed", "cta", "cluster", "gpu", "sys", "noftz", "L2::"});
  const Space space = form.take_space();
  const int operation =
      form.take_one_of({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"});
  const Type type = form.take_type();
  form.require(operation >= 0 && type.size() >= 2 && type.size() <= 8 &&
               (type.is_integer() || operation == 0));
  const std::size_t first = form.name() == "atom" ? 1 : 0;
  const Pointer pointer = form.pointer(first, space);
  const AtomicSetting how = {static_cast<u32>(operation), static_cast<u32>(type.kind), type.bits,
                             type.count, 0};
  Draft draft = {{.run = type.size() == 8   ? update<u64>
                         : type.size() == 4 ? vectorized<update<u32>>()
                                            : update<u16>,
                  .options = std::bit_cast<u32>(how),
                  .offset = pointer.offset,
                  .role = Role::atomic,
                  .space = pointer.space},
                 {},
                 {pointer.base, form.in(first + 1, type)}};
  if (static_cast<Update>(operation) == Update::compare)
    draft.from.push_back(form.in(first + 2, type));
  if (first == 1) draft.to = {form.out(0, type)};
  if (pointer.space == Space::shared && operation == 0 && type.is_integer() && type.bits == 32) {
    draft.instruction.inner =
        std::exchange(draft.instruction.run, vectorized<count_in_shared_memory>());
  }
  // The builder sees whether the result is used.
  draft.is_commutative =
      type.is_integer() && static_cast<Update>(operation) <= Update::xor_ && !has_order;
  form.emit(draft);
}

}  // namespace

std::span<const Family> atomic_instructions() {
  static constexpr Family kAll[] = {
      {"atom", atomic},
      {"red", atomic},
  };
  return kAll;
}

}  // namespace cudashim::simulator::interpreter
