// Loads and stores. There is one memory, and each access is seen by all at once, so the
// modifiers for caches and for order change no value.
#include "interpreter/accesses.hpp"
#include "interpreter/form.hpp"

namespace cudashim::simulator::interpreter {

namespace {

template <typename Element>
Element element_at(const std::byte* address) {
  Element element;
  std::memcpy(&element, address, sizeof element);
  return element;
}

[[gnu::noinline]] void watch_lanes(Warp& warp, const Instruction& instruction, const Located& found,
                                   u32 size, Access access) {
  const Region& region = *found.region;
  const int count = access == Access::read ? instruction.to_count : instruction.from_count - 1;
  const bool is_whole_read = access == Access::read && warp.worker->grid.launch.checks_races;
  for (const int lane : Each{found.lanes}) {
    const std::size_t start = found.base + found.offsets.lanes[lane] - region.bytes;
    if (is_whole_read && region.shadow != nullptr)
      watch(warp, instruction, lane, region, start, size * count, access, false);
    for (int index = 0; index < count; ++index) {
      const std::size_t offset = start + std::size_t{size} * index;
      if (access == Access::read) {
        const bool is_any_unknown =
            region.shadow != nullptr &&
            std::count(region.shadow + offset, region.shadow + offset + size, Shadow::unknown) != 0;
        set_unknown(warp, instruction.to[index], instruction.size_of_destination(index), 1U << lane,
                    all_ones_if(is_any_unknown));
      } else if (region.shadow != nullptr) {
        const u32 slot = instruction.from[index + 1];
        const u64 value =
            size == 8 ? get<u64>(warp.slots + slot, lane) : warp.slots[slot].lanes[lane];
        watch(warp, instruction, lane, region, offset, size, access,
              is_unknown(warp, slot, lane) || (size == 8 && is_unknown(warp, slot + 1, lane)),
              value);
      }
    }
  }
}

// A narrow one takes a whole slot too, and a wide one is two of 32 bits.
template <typename Element>
using PartOf = std::conditional_t<sizeof(Element) == 8, u32, Element>;

template <typename Element>
void load(Warp& warp, const Instruction& instruction, Mask lanes) {
  const int count = instruction.to_count;
  warp.has_polled |= instruction.is_polling;
  for (Mask written = instruction.dead_lanes; lanes != 0; written = 0) {
    Located found;
    locate(warp, instruction, lanes, count * sizeof(Element), Access::read, found);
    for (int part = 0; part < count * kSlotsOf<Element>; ++part) {
      const std::byte* base = found.base + part * sizeof(PartOf<Element>);
      Slot values;
      for (int lane = 0; lane < kLanes; ++lane)
        set(&values, lane, element_at<PartOf<Element>>(base + found.offsets.lanes[lane]));
      assign(destination(warp, instruction, part / kSlotsOf<Element>)[part % kSlotsOf<Element>],
             values, found.lanes | written);
    }
    if (!warp.unknown.empty()) watch_lanes(warp, instruction, found, sizeof(Element), Access::read);
    lanes &= ~found.lanes;
  }
}

template <typename Element>
void store(Warp& warp, const Instruction& instruction, Mask lanes) {
  const int count = instruction.from_count - 1;
  warp.has_changed_memory |= instruction.space != Space::local;
  while (lanes != 0) {
    Located found;
    locate(warp, instruction, lanes, count * sizeof(Element), Access::write, found);
    for (int index = 0; index < count; ++index) {
      const Slot* values = source(warp, instruction, index + 1);
      std::byte* base = found.base + index * sizeof(Element);
      for_each_lane(found.lanes, [&](int lane) {
        const auto element = get<Element>(values, lane);
        std::memcpy(base + found.offsets.lanes[lane], &element, sizeof element);
      });
    }
    if (!warp.unknown.empty())
      watch_lanes(warp, instruction, found, sizeof(Element), Access::write);
    lanes &= ~found.lanes;
  }
}

// The host's own prefetching falls behind, since so much happens between two accesses.
void prefetch_for_later_warps(const Instruction& instruction, const std::byte* start) {
  constexpr std::uintptr_t kAhead = 8 * sizeof(Slot);
  if (instruction.space != Space::generic) return;
  for (const std::uintptr_t line : {kAhead, kAhead + 64})
    __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(start) + line));
}

// Any words of shared memory, as long as all lanes' addresses are good. Gives whether they were.
bool gather_shared_words(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Region& shared = warp.block->shared;
  const Slot& pointer = *source(warp, instruction, 0);
  const auto offset = static_cast<u32>(instruction.offset);
  u32 all_bits = 0;
  u32 highest = 0;
  for (const u32 each : pointer.lanes) {
    all_bits |= each + offset;
    highest = std::max(highest, each + offset);
  }
  if (all_bits % sizeof(u32) != 0 || highest + sizeof(u32) > shared.size) return false;
  Slot values;
  for (int lane = 0; lane < kLanes; ++lane)
    values.lanes[lane] = element_at<u32>(shared.bytes + (pointer.lanes[lane] + offset));
  assign(*destination(warp, instruction, 0), values, lanes | instruction.dead_lanes);
  warp.has_polled |= instruction.is_polling;
  return true;
}

// These two try the common cases of one word for each lane. The inner handler does all others.
void load_words(Warp& warp, const Instruction& instruction, Mask lanes) {
  u32 step = 0;
  if (!warp.unknown.empty()) return instruction.inner(warp, instruction, lanes);
  const std::byte* start = locate_words(warp, instruction, step);
  if (start == nullptr) {
    if (instruction.space != Space::shared || !gather_shared_words(warp, instruction, lanes))
      instruction.inner(warp, instruction, lanes);
    return;
  }
  prefetch_for_later_warps(instruction, start);
  warp.has_polled |= instruction.is_polling;
  Slot values;
  if (step == 0) {
    const auto only = element_at<u32>(start);
    for (u32& each : values.lanes) each = only;
  } else {
    for (int lane = 0; lane < kLanes; ++lane)
      values.lanes[lane] = element_at<u32>(start + lane * sizeof(u32));
  }
  assign(*destination(warp, instruction, 0), values, lanes | instruction.dead_lanes);
}

void store_words(Warp& warp, const Instruction& instruction, Mask lanes) {
  u32 step = 0;
  std::byte* start = warp.unknown.empty() ? locate_words(warp, instruction, step) : nullptr;
  if (start == nullptr) return instruction.inner(warp, instruction, lanes);
  prefetch_for_later_warps(instruction, start);
  warp.has_changed_memory = true;
  const Slot& values = *source(warp, instruction, 1);
  if (lanes == kAllLanes && step != 0) {
    for (int lane = 0; lane < kLanes; ++lane)
      std::memcpy(start + lane * sizeof(u32), &values.lanes[lane], sizeof(u32));
    return;
  }
  for (const int lane : Each{lanes})
    std::memcpy(start + std::size_t{step} * lane, &values.lanes[lane], sizeof(u32));
}

Draft access_of(bool is_store, Pointer pointer, std::vector<Value> values, std::size_t size,
                bool is_signed) {
  if (size == 16) {
    for (const Value whole : std::exchange(values, {}))
      values.insert(values.end(), {whole.part(0, 2), whole.part(2, 2)});
  }
  Draft draft = {{.offset = pointer.offset,
                  .role = is_store ? Role::store : Role::load,
                  .space = pointer.space},
                 {},
                 {pointer.base}};
  std::ranges::copy(values, std::back_inserter(is_store ? draft.from : draft.to));
  draft.instruction.run =
      size >= 8   ? (is_store ? vectorized<store<u64>>() : vectorized<load<u64>>())
      : size == 4 ? (is_store ? vectorized<store<u32>>() : vectorized<load<u32>>())
      : size == 2 ? (is_store    ? vectorized<store<u16>>()
                     : is_signed ? vectorized<load<s16>>()
                                 : vectorized<load<u16>>())
                  : (is_store    ? vectorized<store<u8>>()
                     : is_signed ? vectorized<load<s8>>()
                                 : vectorized<load<u8>>());
  if (size == 4 && values.size() == 1 && pointer.space != Space::local) {
    draft.instruction.inner = std::exchange(
        draft.instruction.run, is_store ? vectorized<store_words>() : vectorized<load_words>());
  }
  return draft;
}

// A kernel's argument is the same for every lane and every block.
bool load_argument(Form& form, Type type, const std::vector<Value>& to) {
  const PtxOperand& address = form.operand(1);
  const auto symbol =
      address.parts.size() == 1 ? form.builder.find(address.parts[0].text) : std::nullopt;
  if (!symbol || symbol->kind != Symbol::Kind::argument) return false;
  for (u64 offset = symbol->offset + address.parts[0].addend; const Value each : to) {
    const Value argument =
        form.builder.registers().preset(Preset::Kind::argument, offset, type.slots());
    if (type.bits >= 32) {
      form.copy(each, argument);
    } else {
      form.apply(scalar([](Options options, u32 a) {
                   const u32 spare = options.bits % 32;
                   return options.bits >= 32
                              ? static_cast<u32>(static_cast<s32>(a << spare) >> spare)
                              : a << spare >> spare;
                 }),
                 each, {argument}, 32 - type.bits + (type.is_signed() ? 32 : 0));
    }
    offset += type.size();
  }
  return true;
}

void load_or_store(Form& form) {
  const bool is_store = form.name() == "st";
  if (form.has("release")) emit_fence(form);
  const bool is_polling =
      form.take_one_of({"volatile", "relaxed", "acquire", "release"}) >= 0 || form.take("cv");
  form.ignore({"weak", "mmio", "cta", "cluster", "gpu", "sys", "nc", "ca", "cg", "cs", "lu", "wb",
               "wt", "L1::", "L2::"});
  const Space space = form.take_space();
  const std::size_t count = 1 << (form.take_one_of({"v2", "v4", "v8"}) + 1);
  const Type type = form.take_type();
  std::vector<Value> values = is_store ? form.all_in(1, type) : form.all_out(0, type);
  form.require(values.size() == count && type.bits >= 8);
  if (!is_store && load_argument(form, type, values)) return;
  Pointer pointer = form.pointer(is_store ? 0 : 1, space);
  // Its parts are written one by one, and the lanes in turn, so the address must not be among them.
  if (!is_store && std::ranges::count(values, pointer.base.id, &Value::id) != 0) {
    const Value kept = form.builder.registers().temporary(pointer.base.slots);
    form.copy(kept, std::exchange(pointer.base, kept));
  }
  Draft draft = access_of(is_store, pointer, values, type.size(), type.is_signed());
  draft.instruction.is_polling = is_polling;
  if (pointer.space == Space::generic) draft.step = AddressStep::access;
  if (is_polling && pointer.space == Space::generic) form.builder.program().depends_on_order = true;
  if (!is_store && pointer.space == Space::generic) form.builder.allow_pause();
  form.emit(draft);
}

void no_effect(Form& form) { form.ignore_all(); }

// Only caches read a policy.
void create_policy(Form& form) {
  form.ignore_all();
  form.copy(form.out(0, Type::of<u64>()), form.constant(0, 2));
}

void fence(Form& form) {
  form.ignore_all();
  emit_fence(form);
}

}  // namespace

void emit_fence(Form& form) {
  form.emit(
      {{.run = [](Warp& warp, const Instruction&, Mask) { ++warp.block->synchronizations; }}});
}

// With a sign, so that a predicate comes back as all ones.
Draft frame_access(Builder& builder, bool is_store, u32 offset, std::vector<Value> registers,
                   std::size_t element_size) {
  return access_of(is_store, {builder.frame_pointer(), offset, Space::local}, std::move(registers),
                   element_size, true);
}

std::span<const Family> memory_instructions() {
  static constexpr Family kAll[] = {
      {"ld", load_or_store},           {"ldu", load_or_store},   {"st", load_or_store},
      {"prefetch", no_effect},         {"prefetchu", no_effect}, {"applypriority", no_effect},
      {"discard", no_effect},          {"pmevent", no_effect},   {"griddepcontrol", no_effect},
      {"createpolicy", create_policy}, {"membar", fence},        {"fence", fence},
  };
  return kAll;
}

}  // namespace cudashim::simulator::interpreter
