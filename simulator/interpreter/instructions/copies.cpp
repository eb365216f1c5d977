// Asynchronous copies between global and shared memory. Each is done at once.
#include "interpreter/accesses.hpp"
#include "interpreter/form.hpp"

namespace cudashim::simulator::interpreter {

namespace {

// The sources are the two addresses, and how many bytes come from the second.
void copy_to_shared(Warp& warp, const Instruction& instruction, Mask lanes) {
  const u32 size = instruction.options;
  for (const int lane : Each{lanes}) {
    if (is_unknown(warp, instruction.from[1], lane) || is_unknown(warp, instruction.from[2], lane))
      throw Abandoned{};
    const u32 count = std::min(source(warp, instruction, 2)->lanes[lane], size);
    const Reached from =
        count != 0 ? reach(warp, instruction, lane, get<u64>(source(warp, instruction, 1), lane),
                           count, Access::read, false, size)
                   : Reached{};
    const Address address =
        generic_address(source(warp, instruction, 0), lane, instruction.offset, instruction.space);
    std::byte* to =
        reach(warp, instruction, lane, address, size, Access::write, from.is_unknown).bytes;
    std::fill(std::copy_n(from.bytes, count, to), to + size, std::byte{0});
  }
}

// The sources are the two generic addresses, and the size.
void copy_bulk(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr u32 kUnit = 16;
  for (const int lane : Each{lanes}) {
    if (is_unknown(warp, instruction.from[1], lane) || is_unknown(warp, instruction.from[2], lane))
      throw Abandoned{};
    const u32 size = source(warp, instruction, 2)->lanes[lane];
    if (size % kUnit != 0) {
      fault(warp, instruction, lane, kMisaligned,
            "a bulk copy of " + std::to_string(size) + " bytes, which is no multiple of 16");
    }
    if (size == 0) continue;
    const Reached from =
        reach(warp, instruction, lane, get<u64>(source(warp, instruction, 1), lane), size,
              Access::read, false, kUnit);
    const Reached to = reach(warp, instruction, lane, get<u64>(source(warp, instruction, 0), lane),
                             size, Access::write, from.is_unknown, kUnit);
    std::memmove(to.bytes, from.bytes, size);
  }
  warp.has_changed_memory = true;
}

Value generic_address_of(Form& form, std::size_t operand, Space space) {
  const Pointer pointer = form.pointer(operand, space);
  form.require(pointer.space == space);
  const Operation sum = space == Space::generic
                            ? scalar([](u64 base, u64 offset) { return base + offset; })
                            : scalar([](u32 base, u64 offset) {
                                return kSharedWindow + static_cast<u32>(base + offset);
                              });
  return form.apply(sum, {pointer.base, form.constant(pointer.offset, 2)});
}

// Those of sm_90 that need no tensor map. A block is taken for the only one of its cluster.
void copy_in_bulk(Form& form) {
  if (form.take_one_of({"commit_group", "wait_group", "prefetch"}) >= 0) return form.ignore_all();
  const bool is_to_shared = form.take("mbarrier::complete_tx::bytes");
  form.require(is_to_shared || form.take("bulk_group"));
  form.require(form.take_one_of({"shared::cta", "shared::cluster"}) >= 0 && form.take("global"));
  form.ignore({"L2::"});
  const Value to = generic_address_of(form, 0, is_to_shared ? Space::shared : Space::generic);
  const Value from = generic_address_of(form, 1, is_to_shared ? Space::generic : Space::shared);
  const Value size = form.in(2, Type::of<u32>());
  form.emit({{.run = copy_bulk, .role = Role::store}, {}, {to, from, size}});
  if (is_to_shared) complete_bulk_copy(form, 3, size);
}

void copy_asynchronously(Form& form) {
  form.require(form.take("async"));
  if (form.take("bulk")) return copy_in_bulk(form);
  if (form.take_one_of({"commit_group", "wait_group", "wait_all"}) >= 0) return;
  if (form.take("mbarrier")) return arrive_after_copies(form);
  const bool has_policy = form.has("L2::cache_hint");
  form.ignore({"ca", "cg", "L2::"});
  form.require(form.take_space() == Space::shared && form.take("global"));
  const Pointer to = form.pointer(0, Space::shared);
  const u32 size = form.immediate(2);
  form.require(size == 4 || size == 8 || size == 16);
  Value count = form.operand_count() > (has_policy ? 4 : 3) ? form.in(3, Type::of<u32>())
                                                            : form.constant(size);
  // In its place may be a predicate that says to copy nothing.
  count = form.apply(scalar([](Options whole, u32 given) {
                       return whole.bits == 0 ? given : given != 0 ? 0 : whole.bits;
                     }),
                     {count}, form.operand_count() > 3 && form.is_predicate(3) ? size : 0);
  form.emit({{.run = copy_to_shared,
              .options = size,
              .offset = to.offset,
              .role = Role::store,
              .space = to.space},
             {},
             {to.base, generic_address_of(form, 1, Space::generic), count}});
}

}  // namespace

std::span<const Family> copy_instructions() {
  static constexpr Family kAll[] = {{"cp", copy_asynchronously}};
  return kAll;
}

}  // namespace cudashim::simulator::interpreter
