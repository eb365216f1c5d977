// Arithmetic on integers. It wraps around, so it is done without a sign wherever that is the same.
#include <algorithm>

#include "interpreter/instructions/addresses.hpp"

namespace cudashim::simulator::interpreter {

namespace {

template <typename T>
using Wide = std::conditional_t<
    sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>,
    std::conditional_t<sizeof(T) == 4, std::conditional_t<std::is_signed_v<T>, s64, u64>,
                       std::conditional_t<std::is_signed_v<T>, s32, u32>>>;

s32 clamped_to_32_bits(s64 value) {
  return static_cast<s32>(std::clamp<s64>(value, INT32_MIN, INT32_MAX));
}

// The carry is a register of its own. For a subtraction it is the borrow's opposite, as on a card.
void add_with_carry(Form& form, Type type, Value first, Value second, bool is_subtraction) {
  const bool takes_carry = form.name().ends_with('c');
  const bool gives_carry = form.take("cc");
  const Value carry = form.builder.registers().carry();
  const Value carry_in = takes_carry ? carry : form.constant(all_ones_if(is_subtraction));
  form.require(type.bits >= 32);
  with_unsigned(form, type, [&]<typename U>(U) {
    if (is_subtraction) second = form.apply(scalar([](U b) { return ~b; }), {second});
    const Value sum =
        form.apply(scalar([](U a, U b, bool c) { return a + b + c; }), {first, second, carry_in});
    if (gives_carry)
      form.apply(scalar([](U a, U total, bool c) { return total < a || (c && total == a); }), carry,
                 {first, sum, carry_in});
    form.copy(form.out(0, type), sum);
  });
}

bool uses_carry(Form& form) { return form.name().ends_with('c') || form.has("cc"); }

void add_or_subtract(Form& form) {
  const bool is_subtraction = form.name().starts_with("sub");
  const Type type = form.take_type();
  form.require(type.is_integer());
  if (uses_carry(form))
    return add_with_carry(form, type, form.in(1, type), form.in(2, type), is_subtraction);
  if (form.take("sat")) {
    form.require(type == Type::of<s32>());
    return form.map(is_subtraction
                        ? scalar([](s32 a, s32 b) { return clamped_to_32_bits(s64{a} - b); })
                        : scalar([](s32 a, s32 b) { return clamped_to_32_bits(s64{a} + b); }));
  }
  if (type.bits == 64 && !is_subtraction) return form.map(add_64_bits());
  with_unsigned(form, type, [&]<typename U>(U) {
    form.map(is_subtraction ? vector([](U a, U b) { return a - b; })
                            : vector([](U a, U b) { return a + b; }));
  });
}

Operation product(Form& form, Type type, int half) {
  Operation operation;
  if (half == 0) {
    with_unsigned(form, type,
                  [&]<typename U>(U) { operation = vector([](U a, U b) { return a * b; }); });
    return operation;
  }
  with_integer(form, type, [&]<typename T>(T) {
    if (half == 1)
      operation = vector([](T a, T b) { return static_cast<T>(Wide<T>{a} * b >> 8 * sizeof(T)); });
    if constexpr (sizeof(T) < 8) {
      if (half == 2) operation = vector([](T a, T b) { return Wide<T>{a} * b; });
    }
  });
  form.require(operation.handler != nullptr);
  return operation;
}

void multiply(Form& form) {
  const Type type = form.take_type();
  const int half = form.take_one_of({"lo", "hi", "wide"});
  if (const u32 factor = form.small_number(2, INT32_MAX);
      factor != 0 && half == 2 && type.bits == 32) {
    return form.apply(scale_to_64_bits(type.is_signed(), factor), form.out(0, Type::of<u64>()),
                      {form.in(1, type)}, factor);
  }
  form.map(product(form, type, half));
}

void multiply_and_add(Form& form) {
  const Type type = form.take_type();
  const int half = form.take_one_of({"lo", "hi", "wide"});
  if (half == 0 && !uses_carry(form)) {
    return with_unsigned(form, type, [&]<typename U>(U) {
      form.map(vector([](U a, U b, U c) { return a * b + c; }));
    });
  }
  const Operation operation = product(form, type, half);
  const Value first = form.apply(operation, {form.in(1, type), form.in(2, type)});
  const Value second = form.in(3, operation.result);
  if (uses_carry(form)) return add_with_carry(form, type, first, second, false);
  const Value to = form.out(0, operation.result);
  if (type == Type::of<s32>() && half == 1 && form.take("sat")) {
    return form.apply(scalar([](s32 a, s32 b) { return clamped_to_32_bits(s64{a} + b); }), to,
                      {first, second});
  }
  form.apply(to.slots == 2 ? add_64_bits() : vector([](u32 a, u32 b) { return a + b; }), to,
             {first, second});
}

void multiply_24_bits(Form& form) {
  constexpr u32 kSigned = 1;
  constexpr u32 kHigh = 2;
  constexpr u32 kSaturates = 4;
  const Type type = form.take_type();
  const int half = form.take_one_of({"lo", "hi"});
  form.require(type.bits == 32 && half >= 0);
  const Value addend = form.name() == "mad24" ? form.in(3, type) : form.constant(0);
  const auto lane = [](Options options, u32 a, u32 b, u32 c) {
    const auto extended = [&](u32 value) {
      return options.bits & kSigned ? s64{static_cast<s32>(value << 8) >> 8}
                                    : s64{value & 0xffffff};
    };
    const auto part =
        static_cast<u32>(extended(a) * extended(b) >> (options.bits & kHigh ? 16 : 0));
    return options.bits & kSaturates ? static_cast<u32>(clamped_to_32_bits(
                                           s64{static_cast<s32>(part)} + static_cast<s32>(c)))
                                     : part + c;
  };
  form.apply(scalar(lane), form.out(0, type), {form.in(1, type), form.in(2, type), addend},
             (type.is_signed() ? kSigned : 0) | half * kHigh | (form.take("sat") ? kSaturates : 0));
}

// PTX leaves open what a division by zero gives. Here it is all ones.
template <typename T>
T quotient(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  if (std::is_signed_v<T> && b == static_cast<T>(-1))
    return static_cast<T>(0 - static_cast<u64>(a));
  return static_cast<T>(a / b);
}

// The same in a form that can be vectorised. A double is precise enough to give the exact result.
template <typename T>
u32 quotient_of_words(T a, T b) {
  const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
  const T divisor = b == 0 || negates ? 1 : b;
  const u32 result = static_cast<T>(static_cast<double>(a) / divisor);
  return (negates ? 0 - result : result) | all_ones_if(b == 0);
}

void divide(Form& form) {
  with_integer(form, form.take_type(), [&]<typename T>(T) {
    if constexpr (sizeof(T) == 4) {
      form.map(form.name() == "div" ? vector([](T a, T b) { return quotient_of_words(a, b); })
                                    : vector([](T a, T b) -> u32 {
                                        return (a - quotient_of_words(a, b) * b) |
                                               all_ones_if(b == 0);
                                      }));
    } else {
      form.map(form.name() == "div"
                   ? scalar([](T a, T b) { return quotient(a, b); })
                   : scalar([](T a, T b) {
                       return b == 0 ? quotient(a, b)
                                     : static_cast<T>(a - static_cast<u64>(quotient(a, b)) * b);
                     }));
    }
  });
}

void negate(Form& form) {
  with_unsigned(form, form.take_type(),
                [&]<typename U>(U) { form.map(vector([](U a) { return 0 - a; })); });
}

void absolute(Form& form) {
  with_integer(form, form.take_type(), [&]<typename T>(T) {
    form.map(scalar([](T a) {
      return a < 1 && std::is_signed_v<T> ? static_cast<T>(0 - static_cast<u64>(a)) : a;
    }));
  });
}

void least_or_greatest(Form& form) {
  const Type type = form.take_type();
  with_integer(form, type, [&]<typename T>(T) {
    form.map(form.name() == "min" ? vector([](T a, T b) { return a < b ? a : b; })
                                  : vector([](T a, T b) { return a > b ? a : b; }));
  });
  if (type == Type::of<s32>() && form.take("relu")) {
    form.apply(scalar([](s32 a) { return std::max(a, 0); }), form.out(0, type), {form.in(0, type)});
  }
}

void sum_of_differences(Form& form) {
  with_integer(form, form.take_type(), [&]<typename T>(T) {
    form.map(scalar([](T a, T b, T c) {
      return static_cast<T>(static_cast<u64>(c) + std::max(a, b) - std::min(a, b));
    }));
  });
}

}  // namespace

std::span<const Family> integer_instructions() {
  static constexpr Family kAll[] = {
      {"add", add_or_subtract, Family::Types::integers},
      {"sub", add_or_subtract, Family::Types::integers},
      {"addc", add_or_subtract, Family::Types::integers},
      {"subc", add_or_subtract, Family::Types::integers},
      {"mul", multiply, Family::Types::integers},
      {"mad", multiply_and_add, Family::Types::integers},
      {"madc", multiply_and_add, Family::Types::integers},
      {"mul24", multiply_24_bits, Family::Types::integers},
      {"mad24", multiply_24_bits, Family::Types::integers},
      {"div", divide, Family::Types::integers},
      {"rem", divide, Family::Types::integers},
      {"neg", negate, Family::Types::integers},
      {"abs", absolute, Family::Types::integers},
      {"min", least_or_greatest, Family::Types::integers},
      {"max", least_or_greatest, Family::Types::integers},
      {"sad", sum_of_differences, Family::Types::integers},
  };
  return kAll;
}

}  // namespace cudashim::simulator::interpreter
