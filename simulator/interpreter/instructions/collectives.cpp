// Instructions in which the lanes of a warp exchange values. Lanes may meet at different ones, so
// the scheduler gathers their values.
#include "interpreter/form.hpp"

namespace cudashim::simulator::interpreter {

namespace {

void find_active_lanes(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (const int lane : Each{lanes}) set(destination(warp, instruction, 0), lane, lanes);
}

// Before sm_70, vote and shfl named no members: those are the lanes that are there together.
Value take_members(Form& form) {
  if (form.take("sync")) return form.in(form.operand_count() - 1, Type::of<u32>());
  form.require(form.name() == "vote" || form.name() == "shfl");
  const Value active = form.builder.registers().temporary(1);
  form.emit({{.run = find_active_lanes}, {active}});
  return active;
}

// The first source is the mask of members, and the second the value.
void emit_collective(Form& form, Handler handler, u32 options, std::vector<Value> to, Value value,
                     std::vector<Value> more = {}) {
  more.insert(more.begin(), {take_members(form), value});
  form.emit({{.run = handler, .options = options, .role = Role::collective, .exchanges = true},
             std::move(to),
             std::move(more)});
}

Mask members_of(const Warp& warp, const Instruction& instruction, int lane) {
  return source(warp, instruction, 0)->lanes[lane] & warp.together;
}

// The third source has the lane that each reads from.
void shuffle_lanes(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Slot& sources = *source(warp, instruction, 2);
  Slot results;
#if defined(__x86_64__) && !defined(__clang__)
  using Eight = u32 __attribute__((vector_size(32)));
  const auto* values = reinterpret_cast<const Eight*>(warp.exchanged);
  for (int part = 0; part < 4; ++part) {
    const Eight indices = reinterpret_cast<const Eight*>(&sources)[part];
    reinterpret_cast<Eight*>(&results)[part] =
        (indices & 16) != 0 ? __builtin_shuffle(values[2], values[3], indices)
                            : __builtin_shuffle(values[0], values[1], indices);
  }
#else
  for (int lane = 0; lane < kLanes; ++lane)
    results.lanes[lane] = warp.exchanged->lanes[sources.lanes[lane] % kLanes];
#endif
  assign(*destination(warp, instruction, 0), results, lanes);
}

std::vector<Value> results_of(Form& form, Type type) {
  std::vector to = {form.out(0, type)};
  if (const auto second = form.second_out(0)) to.push_back(*second);
  return to;
}

void shuffle(Form& form) {
  const int mode = form.take_one_of({"up", "down", "bfly", "idx"});
  const Type type = form.take_type();
  form.require(mode >= 0 && type.bits == 32);
  // Where the other lane is out of range, it is the own one with the sign bit set.
  const Value sources = form.apply(
      vector([](Options own, s32 lane, s32 b, s32 c) {
        const s32 segment = c >> 8 & 31;
        const s32 bound = (lane & segment) | (c & 31 & ~segment);
        const s32 step = b & 31;
        const s32 other = own.bits == 0   ? lane - step
                          : own.bits == 1 ? lane + step
                          : own.bits == 2 ? lane ^ step
                                          : (lane & segment) | (step & ~segment);
        return (own.bits == 0 ? other >= bound : other <= bound) ? other : lane | INT32_MIN;
      }),
      {form.builder.registers().preset(Preset::Kind::lane, 0), form.in(2, type), form.in(3, type)},
      mode);
  emit_collective(form, vectorized<shuffle_lanes>(), 0, {form.out(0, type)},
                  form.in(1, type).part(0), {sources});
  if (const auto is_in_range = form.second_out(0))
    form.apply(vector([](s32 lane) { return lane >= 0; }), *is_in_range, {sources});
}

void count_votes(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mask in_favour = lanes_where(*warp.exchanged);
  const Mask together = warp.together;
  const Slot& masks = *source(warp, instruction, 0);
  const u32 wants_all = all_ones_if(instruction.options % 2 == 0);
  const u32 wants_any = all_ones_if(instruction.options == 1);
  const u32 wants_none = all_ones_if(instruction.options == 2);
  Slot results;
  if (instruction.options == 3) {
    for (int lane = 0; lane < kLanes; ++lane)
      results.lanes[lane] = masks.lanes[lane] & together & in_favour;
  } else {
    for (int lane = 0; lane < kLanes; ++lane) {
      const u32 all = all_ones_if((masks.lanes[lane] & together & ~in_favour) == 0);
      const u32 none = all_ones_if((masks.lanes[lane] & together & in_favour) == 0);
      results.lanes[lane] = (all & wants_all) | (~none & wants_any) | (none & wants_none);
    }
  }
  assign(*destination(warp, instruction, 0), results, lanes);
}

void vote(Form& form) {
  const int mode = form.take_one_of({"all", "any", "uni", "ballot"});
  form.require(mode >= 0);
  emit_collective(form, vectorized<count_votes>(), mode, {form.out(0, form.take_type())},
                  form.in(1, Type::of<bool>()).part(0));
}

template <typename U>
void match_lanes(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Slot values[] = {warp.exchanged[0], warp.exchanged[1]};  // The result may take their place.
  for (const int lane : Each{lanes}) {
    const Mask members = members_of(warp, instruction, lane);
    Mask same = 0;
    for (const int other : Each{members})
      same |= get<U>(values, other) == get<U>(values, lane) ? 1U << other : 0;
    const bool wants_all = instruction.options != 0;
    set(destination(warp, instruction, 0), lane, wants_all && same != members ? 0 : same);
    if (instruction.to_count > 1) set(destination(warp, instruction, 1), lane, same == members);
  }
}

void match(Form& form) {
  const int mode = form.take_one_of({"any", "all"});
  const Type type = form.take_type();
  form.require(mode >= 0 && type.slots() <= 2);
  emit_collective(form, type.slots() == 2 ? match_lanes<u64> : match_lanes<u32>, mode,
                  results_of(form, Type::of<u32>()), form.in(1, type).part(0, type.slots()));
}

void reduce_lanes(Warp& warp, const Instruction& instruction, Mask lanes) {
  const u32 sign = instruction.options >= 8 ? 1U << 31 : 0;
  const Slot values = *warp.exchanged;
  Mask last_members = 0;
  u32 result = 0;
  for (const int lane : Each{lanes}) {
    const Mask members = members_of(warp, instruction, lane);
    for (const int other : Each{std::exchange(last_members, members) != members ? members : 0}) {
      const u32 value = values.lanes[other];
      const bool is_less = (value ^ sign) < (result ^ sign);
      const u32 all[] = {result + value, is_less ? value : result, is_less ? result : value,
                         result & value, result | value,           result ^ value};
      result = other == std::countr_zero(members) ? value : all[instruction.options % 8];
    }
    set(destination(warp, instruction, 0), lane, result);
  }
}

void reduce(Form& form) {
  const int operation = form.take_one_of({"add", "min", "max", "and", "or", "xor"});
  const Type type = form.take_type();
  form.require(operation >= 0 && type.is_integer() && type.bits == 32);
  emit_collective(form, reduce_lanes, operation + (type.is_signed() ? 8 : 0), {form.out(0, type)},
                  form.in(1, type).part(0));
}

void elect_lowest_lane(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (const int lane : Each{lanes}) {
    const int leader = std::countr_zero(members_of(warp, instruction, lane));
    set(destination(warp, instruction, 0), lane, static_cast<u32>(leader));
    set(destination(warp, instruction, 1), lane, lane == leader);
  }
}

void elect(Form& form) {
  const std::vector<Value> results = results_of(form, Type::of<u32>());
  form.require(results.size() == 2);
  form.emit({{.run = elect_lowest_lane, .role = Role::collective}, results, {take_members(form)}});
}

void active_mask(Form& form) {
  form.emit({{.run = find_active_lanes}, {form.out(0, form.take_type())}});
}

}  // namespace

std::span<const Family> collective_instructions() {
  static constexpr Family kAll[] = {
      {"shfl", shuffle},           {"vote", vote},   {"match", match}, {"redux", reduce},
      {"activemask", active_mask}, {"elect", elect},
  };
  return kAll;
}

}  // namespace cudashim::simulator::interpreter
