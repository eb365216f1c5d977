// The floating-point formats that are narrower than 32 bits, to and from double.
#pragma once

#include <cmath>

#include "interpreter/form.hpp"

namespace cudashim::simulator::interpreter {

struct Format {
  int exponent_bits;
  int mantissa_bits;
  bool has_infinity = true;  // Else its highest exponent has numbers too, and one NaN.

  [[nodiscard]] int lowest_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  [[nodiscard]] u32 sign() const { return 1U << (exponent_bits + mantissa_bits); }
  [[nodiscard]] u32 not_a_number() const { return sign() - 1; }
  [[nodiscard]] u32 largest() const {
    return has_infinity ? sign() - (1U << mantissa_bits) - 1 : sign() - 2;
  }
  [[nodiscard]] bool is_subnormal(u32 bits) const {
    return (bits & (sign() - 1)) >> mantissa_bits == 0;
  }

  [[nodiscard]] double value_of(u32 bits) const;
  [[nodiscard]] u32 bits_of(double value, Rounding rounding = Rounding::nearest,
                            bool stays_finite = false) const;
};

constexpr Format format_of(Type::Kind kind) {
  switch (kind) {
    case Type::Kind::half: return {5, 10};
    case Type::Kind::bfloat: return {8, 7};
    case Type::Kind::e4m3: return {4, 3, false};
    case Type::Kind::e5m2: return {5, 2};
    default: return {8, 10};  // The upper 19 bits of a tf32.
  }
}

// These four have no branches, and so can be vectorised. They round to the nearest.
inline float float_from_half(u32 half) {
  const u32 moved = (half & 0x7fff) << 13;
  const u32 normal = moved + (moved >= 0x0f800000 ? 0x70000000 : 0x38000000);
  const auto subnormal =
      std::bit_cast<u32>(static_cast<float>(static_cast<s32>(half & 0x3ff)) * 0x1p-24F);
  return std::bit_cast<float>((moved < 0x00800000 ? subnormal : normal) | (half & 0x8000) << 16);
}

inline u32 half_from(float value) {
  const u32 size = std::bit_cast<u32>(value) & 0x7fffffff;
  const u32 normal = std::min<u32>((size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13, 0x7c00);
  const u32 subnormal =
      std::bit_cast<u32>(std::fabs(value) + 0.5F) & 0x7ff;  // The sum's last bit is worth 2^-24.
  const u32 number =
      (size < 0x38800000 ? subnormal : normal) | (std::bit_cast<u32>(value) >> 16 & 0x8000);
  return size > 0x7f800000 ? 0x7fff : number;
}

// Through a float that is rounded to odd, so that the two steps round once.
inline u32 half_from(double value) {
  const auto nearest = static_cast<float>(value);
  const auto bits = std::bit_cast<u32>(nearest);
  const u32 towards_zero = bits - (std::fabs(nearest) > std::fabs(value) ? 1 : 0);
  return half_from(std::bit_cast<float>(std::fabs(nearest - value) > 0 ? towards_zero | 1 : bits));
}

inline u32 bfloat_from(float value) {
  const auto bits = std::bit_cast<u32>(value);
  return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// The sum, with its last bit set if it is not exact. Rounding it again is then rounding once.
inline double sum_rounded_to_odd(double a, double b) {
  const double sum = a + b;
  const double part = sum - a;
  const double error = (a - (sum - part)) + (b - part);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<u64>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, error > 0 ? HUGE_VAL : -HUGE_VAL);
}

// As min and max do: a NaN loses, and -0 is less than +0.
template <typename F>
F extreme_of(F a, F b, bool is_greatest) {
  const bool is_a_less = a < b || (a == b && std::copysign(F{1}, a) < 0);
  return a != a ? b : b != b || is_a_less != is_greatest ? a : b;
}

}  // namespace cudashim::simulator::interpreter
