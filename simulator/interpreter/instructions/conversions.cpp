// Moves, and conversions between types and between kinds of addresses.
#include "interpreter/instructions/addresses.hpp"
#include "interpreter/instructions/formats.hpp"

namespace cudashim::simulator::interpreter {

namespace {

// With braces on one side, the parts of a register are packed or unpacked.
void move(Form& form) {
  const Type type = form.take_type();
  const int vector_size = form.take_one_of({"v2", "v4"});
  const std::size_t to_count = form.lanes_of(0);
  const std::size_t from_count = form.lanes_of(1);
  if (vector_size >= 0 || to_count == from_count) {
    std::vector<Value> from = form.all_in(1, type);
    for (std::size_t index = 1; index < from.size(); ++index) {  // They may change places.
      const Value kept = form.builder.registers().temporary(type.slots());
      form.copy(kept, std::exchange(from[index], kept));
    }
    const std::vector<Value> to = form.all_out(0, type);
    form.require(to.size() == from.size());
    for (std::size_t index = 0; index < to.size(); ++index) form.copy(to[index], from[index]);
    return;
  }
  const std::size_t count = std::max(to_count, from_count);
  form.require(std::min(to_count, from_count) == 1 && (count == 2 || count == 4) &&
               type.bits / count >= 8);
  const Type part = {Type::Kind::bits, static_cast<u32>(type.bits / count)};
  if (from_count == 1) {
    const Value whole = form.in(1, type);
    for (u32 bit = 0; const Value each : form.all_out(0, part)) {
      const Value word = whole.part(bit / 32, part.slots());
      part.bits >= 32 ? form.copy(each, word)
                      : form.apply(vector([](Options shift, u32 a) { return a >> shift.bits; }),
                                   each, {word}, bit % 32);
      bit += part.bits;
    }
    return;
  }
  std::vector<Value> parts = form.all_in(1, part);
  for (u32 bits = part.bits; bits < 64 && parts.size() > 1; bits *= 2) {
    const Operation join = bits == 32
                               ? vector([](u32 low, u32 high) { return u64{high} << 32 | low; })
                               : vector([](Options own, u32 low, u32 high) {
                                   return (low & ((1U << own.bits) - 1)) | high << own.bits;
                                 });
    for (std::size_t index = 0; index < parts.size() / 2; ++index)
      parts[index] = form.apply(join, {parts[2 * index], parts[2 * index + 1]}, bits);
    parts.resize(parts.size() / 2);
  }
  const Value to = form.out(0, type);
  for (u32 index = 0; index < parts.size(); ++index)
    form.copy(parts.size() == 1 ? to : to.part(2 * index, 2), parts[index]);
}

// To 32 bits or more, with its value kept.
Value widened(Form& form, Value value, Type type) {
  if (type.bits >= 32) return value.part(0, type.slots());
  return form.apply(
      type.is_signed() ? vector([](Options spare, u32 a) {
        return static_cast<s32>(a << spare.bits) >> spare.bits;
      })
                       : vector([](Options spare, u32 a) { return a << spare.bits >> spare.bits; }),
      {value}, 32 - type.bits);
}

Value widened_to_64_bits(Form& form, Value value, Type type) {
  value = widened(form, value, type);
  if (type.bits == 64) return value;
  return form.apply(scale_to_64_bits(type.is_signed(), 1), {value}, 1);
}

// The bits of an integer type, and then whether it has a sign.
u32 options_for(Type type) { return type.bits | (type.is_signed() ? 128 : 0); }
__int128 lowest_of(u32 options) {
  return options & 128 ? -(__int128{1} << (options % 128 - 1)) : 0;
}
__int128 highest_of(u32 options) { return lowest_of(options) + (__int128{1} << options % 128) - 1; }

void between_integers(Form& form, Type to, Type from) {
  Value value = form.in(1, from);
  if (form.take("sat")) {
    value = form.apply(
        scalar([](Options options, u64 a) {
          const __int128 number = options.bits & 256 ? __int128{static_cast<s64>(a)} : __int128{a};
          return static_cast<u64>(
              std::clamp(number, lowest_of(options.bits % 256), highest_of(options.bits % 256)));
        }),
        {widened_to_64_bits(form, value, from)}, options_for(to) | (from.is_signed() ? 256 : 0));
  } else if (to.bits == 64 && from.bits < 64) {
    value = widened(form, value, from);
    return form.apply(scale_to_64_bits(from.is_signed(), 1), form.out(0, to), {value}, 1);
  } else if (to.bits > from.bits) {
    value = widened(form, value, from);
  }
  value = widened(form, value, to);
  form.copy(form.out(0, to), value);
}

template <typename F>
Operation rounding_to_whole(Rounding rounding) {
  switch (rounding) {
    case Rounding::zero: return vector([](F a) { return std::trunc(a); });
    case Rounding::down: return vector([](F a) { return std::floor(a); });
    case Rounding::up: return vector([](F a) { return std::ceil(a); });
    default: return vector([](F a) { return std::nearbyint(a); });
  }
}

// Of one of the parts of a word. Each fits a float exactly.
Value float_from_narrow(Form& form, Value word, Type type, u32 part = 0) {
  if (type.kind == Type::Kind::bfloat)
    return form.apply(vector([](Options shift, u32 a) { return a >> shift.bits << 16; }), {word},
                      16 * part);
  if (type.kind == Type::Kind::half)
    return form.apply(vector([](Options shift, u32 a) { return float_from_half(a >> shift.bits); }),
                      {word}, 16 * part);
  return form.apply(
      scalar([](Options options, u32 a) {
        return static_cast<float>(format_of(static_cast<Type::Kind>(options.bits >> 8))
                                      .value_of(a >> options.bits % 256));
      }),
      {word}, static_cast<u32>(type.kind) << 8 | part * type.bits);
}

// A NaN becomes 0, or the highest bit alone if either type has 64 bits.
void float_to_integer(Form& form, Type to, Type from, Value value, Rounding rounding) {
  form.take("sat");
  with_float(form, from, [&]<typename F>(F) {
    value = form.apply(rounding_to_whole<F>(rounding), {value});
    if (from.bits == 32 && to == Type::of<s32>()) {
      return form.apply(
          vector([](float a) {
            const float held = a >= -0x1p31F ? (a < 0x1p31F ? a : 0.0F) : a < 0 ? -0x1p31F : 0.0F;
            return a >= 0x1p31F ? INT32_MAX : static_cast<s32>(held);
          }),
          form.out(0, to), {value});
    }
    value = form.apply(
        scalar([](Options options, F a) {
          const u32 bits = options.bits % 128;
          if (std::isnan(a)) return sizeof a == 8 || bits == 64 ? u64{1} << (bits - 1) : 0;
          const F held = std::clamp<F>(a, -0x1p65F, 0x1p65F);
          return static_cast<u64>(std::clamp(static_cast<__int128>(held), lowest_of(options.bits),
                                             highest_of(options.bits)));
        }),
        {value}, options_for(to));
    value = widened(form, value, to);
    form.copy(form.out(0, to), value);
  });
}

struct NarrowSetting {
  u32 kind : 4, rounding : 3, stays_finite : 1, is_relu : 1, saturates : 23;
};

Value narrowed(Form& form, Value wide, NarrowSetting how) {
  return form.apply(
      scalar([](Options options, double a) {
        const auto own = std::bit_cast<NarrowSetting>(options.bits);
        if (own.saturates) a = a > 1 ? 1 : a > 0 ? a : 0;
        if (own.is_relu && a <= 0) a = 0;
        const auto kind = static_cast<Type::Kind>(own.kind);
        return format_of(kind).bits_of(a, static_cast<Rounding>(own.rounding), own.stays_finite)
               << (kind == Type::Kind::tf32 ? 13 : 0);
      }),
      {wide}, std::bit_cast<u32>(how));
}

// Exactly, except for an integer of 64 bits, which is rounded so that it can be rounded again.
Value as_double(Form& form, Value value, Type type) {
  if (type.is_float())
    return type.bits == 64 ? value : form.apply(vector([](float a) { return double{a}; }), {value});
  return form.apply(scalar([](Options is_signed, u64 a) {
                      const double high = is_signed.bits != 0
                                              ? static_cast<double>(static_cast<s64>(a) >> 32)
                                              : static_cast<double>(a >> 32);
                      return sum_rounded_to_odd(high * 0x1p32, static_cast<u32>(a));
                    }),
                    {widened_to_64_bits(form, value, type)}, type.is_signed());
}

// Of two, the first source becomes the upper half.
void to_narrow(Form& form, Type to, Type from, std::vector<Value> values) {
  NarrowSetting how = {};
  how.kind = static_cast<u32>(to.kind);
  how.rounding = static_cast<u32>(
      form.take("rna") ? Rounding::away : form.take_rounding().value_or(Rounding::nearest));
  how.stays_finite = form.take("satfinite");
  how.is_relu = form.take("relu");
  how.saturates = form.take("sat");
  form.require(values.size() == to.count);
  const bool is_plain = from == Type::of<float>() && to.is_narrow_float() && how.rounding == 0 &&
                        !how.stays_finite && !how.is_relu && !how.saturates;
  const Operation nearest = to.kind == Type::Kind::half
                                ? vector([](float a) { return half_from(a); })
                                : vector([](float a) { return bfloat_from(a); });
  for (Value& each : values)
    each =
        is_plain ? form.apply(nearest, {each}) : narrowed(form, as_double(form, each, from), how);
  if (to.count == 1) return form.copy(form.out(0, to), values[0]);
  form.apply(vector([](Options bits, u32 high, u32 low) { return high << bits.bits | low; }),
             form.out(0, to), values, to.bits);
}

void to_float(Form& form, Type to, Type from, Value value) {
  form.saturates = form.take("sat");
  form.rounding = form.take_rounding().value_or(Rounding::nearest);
  // It is the same there, except that Clang's code would make -0 of 0.
  if (from.is_integer() && !from.is_signed() && form.rounding == Rounding::down)
    form.rounding = Rounding::zero;
  Operation operation;
  with_float(form, to, [&]<typename F>(F) {
    const auto from_type = [&]<typename T>(T) {
      operation = vector([](T a) { return static_cast<F>(a); });
    };
    if (from.is_float()) return with_float(form, from, from_type);
    value = widened(form, value, from);
    from.bits == 64 ? (from.is_signed() ? from_type(s64{}) : from_type(u64{}))
                    : (from.is_signed() ? from_type(s32{}) : from_type(u32{}));
  });
  form.finish(operation, form.out(0, to), {value});
}

// The two sources, held within the narrow type, below what fits of the third.
void pack_integers(Form& form) {
  const Type part = form.take_type();
  form.require(form.take("sat") && form.take("s32") && part.is_integer() && part.bits <= 16);
  const Type word = Type::of<s32>();
  const std::vector from = {form.in(1, word), form.in(2, word),
                            form.take("b32") ? form.in(3, word) : form.constant(0)};
  form.apply(scalar([](Options options, s32 a, s32 b, u32 rest) {
               const u32 bits = options.bits % 128;
               const auto held = [&](s32 value) {
                 return static_cast<u32>(std::clamp<__int128>(value, lowest_of(options.bits),
                                                              highest_of(options.bits))) &
                        ((1U << bits) - 1);
               };
               return static_cast<u32>(u64{rest} << 2 * bits) | held(a) << bits | held(b);
             }),
             form.out(0, word), from, options_for(part));
}

void convert(Form& form) {
  if (form.take("pack")) return pack_integers(form);
  const Type to = form.take_type();
  Type from = form.take_type();
  form.require(std::max(to.bits, from.bits) <= 64 && std::min(to.bits, from.bits) >= 8);
  if (to.is_integer() && from.is_integer()) return between_integers(form, to, from);

  std::vector<Value> values;
  for (std::size_t index = 1; index < form.operand_count(); ++index)
    values.push_back(form.in(index, from));
  form.require(!values.empty());
  form.flushes = form.take("ftz");
  if (!from.is_integer() && !from.is_float()) {
    const Value word = values[0];
    values.clear();
    for (u32 part = from.count; part-- > 0;)
      values.push_back(float_from_narrow(form, word, from, part));
    from = Type::of<float>();
  }
  for (Value& each : values) {
    if (form.flushes && from == Type::of<float>()) each = form.flushed(each);
  }
  const int to_whole = form.take_one_of({"rni", "rzi", "rmi", "rpi"});
  if (to.is_integer()) {
    form.require(to_whole >= 0);
    return float_to_integer(form, to, from, values[0], static_cast<Rounding>(to_whole));
  }
  if (to_whole >= 0) {
    with_float(form, from, [&]<typename F>(F) {
      values[0] = form.apply(rounding_to_whole<F>(static_cast<Rounding>(to_whole)), {values[0]});
    });
  }
  to.is_float() ? to_float(form, to, from, values[0]) : to_narrow(form, to, from, values);
}

// The card's memory, and a kernel's arguments, have only generic addresses.
Address take_window(Form& form) {
  if (form.take("shared::cluster")) return kSharedWindow;  // A block reaches only its own.
  const Space space = form.take_space();
  return space == Space::shared ? kSharedWindow : space == Space::local ? kLocalWindow : 0;
}

void convert_address(Form& form) {
  const bool is_to_space = form.take("to");
  const Address window = take_window(form);
  const Type type = form.take_type();
  form.require(type.bits == 64);
  const Value from = form.in(1, type);
  if (window == 0) return form.copy(form.out(0, type), from);
  form.apply(vector([](Options high, u32 offset) { return u64{high.bits} << 32 | offset; }),
             form.out(0, type), {from}, is_to_space ? 0 : window >> 32);
}

void is_in_space(Form& form) {
  form.require(!form.has("const"));
  const Address window = form.take("param") ? kParameterWindow : take_window(form);
  form.map(scalar([](Options high, u64 address) { return address >> 56 == high.bits; }),
           window >> 56);
}

}  // namespace

std::span<const Family> conversion_instructions() {
  static constexpr Family kAll[] = {
      {"mov", move},
      {"cvt", convert},
      {"cvta", convert_address},
      {"isspacep", is_in_space},
  };
  return kAll;
}

}  // namespace cudashim::simulator::interpreter
