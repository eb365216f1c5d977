// Dot products and video instructions, which work on the parts of a word or join two operations.
// Operands with selectors, such as a.b1, are refused.
#include <algorithm>

#include "interpreter/form.hpp"

namespace cudashim::simulator::interpreter {

namespace {

// Of the parts of a word, with or without a sign.
s32 part_of_word(u32 word, u32 index, u32 bits, bool is_signed) {
  const u32 shifted = word << (32 - bits * (index + 1));
  return is_signed ? static_cast<s32>(shifted) >> (32 - bits)
                   : static_cast<s32>(shifted >> (32 - bits));
}

void dot_product(Form& form) {
  const u32 first_is_signed = form.take_type().is_signed() ? 1 : 0;
  const u32 signs = first_is_signed | (form.take_type().is_signed() ? 2 : 0);
  if (form.name() == "dp4a") {
    return form.map(vector([](Options options, u32 a, u32 b, u32 c) {
                      const u32 a_sign = options.bits & 1 ? 0x80 : 0;
                      const u32 b_sign = options.bits & 2 ? 0x80 : 0;
                      const auto term = [&](int shift) {
                        return (((a >> shift & 0xff) ^ a_sign) - a_sign) *
                               (((b >> shift & 0xff) ^ b_sign) - b_sign);
                      };
                      return c + term(0) + term(8) + term(16) + term(24);
                    }),
                    signs);
  }
  const int half = form.take_one_of({"lo", "hi"});
  form.require(half >= 0);
  form.map(scalar([](Options options, u32 a, u32 b, u32 c) {
             for (u32 index = 0; index < 2; ++index) {
               c += part_of_word(a, index, 16, options.bits & 1) *
                    part_of_word(b, index + (options.bits & 4 ? 2 : 0), 8, options.bits & 2);
             }
             return c;
           }),
           signs | half << 2);
}

// Its bits are for less, equal and greater.
u32 take_comparison(Form& form) {
  return form.take_one_of({"lt", "eq", "le", "gt", "ne", "ge"}) + 1;
}

s32 holds(u32 comparison, s64 a, s64 b) {
  return (comparison & (a < b ? 1 : a == b ? 2 : 4)) != 0 ? 1 : 0;
}

// On two or four parts of a word.
void on_parts(Form& form) {
  struct Setting {
    u32 operation : 4, parts : 3, is_signed : 1, a_is_signed : 1, b_is_signed : 1, saturates : 1,
        adds : 1, comparison : 20;
  };
  constexpr std::string_view kNames[] = {"vadd", "vsub",  "vabsdiff", "vmin",
                                         "vmax", "vavrg", "vset"};
  Setting setting = {};
  setting.operation =
      std::ranges::find(kNames, form.name().substr(0, form.name().size() - 1)) - kNames;
  setting.parts = form.name().back() - '0';
  const bool is_comparison = form.name().starts_with("vset");
  setting.is_signed = !is_comparison && form.take_type().is_signed();
  setting.a_is_signed = form.take_type().is_signed();
  setting.b_is_signed = form.take_type().is_signed();
  setting.saturates = form.take("sat");
  setting.adds = form.take("add");
  setting.comparison = take_comparison(form);
  form.map(scalar([](Options options, u32 a, u32 b, u32 c) {
             const auto how = std::bit_cast<Setting>(options.bits);
             const u32 bits = 32 / how.parts;
             u32 result = how.adds ? c : 0;
             for (u32 index = 0; index < how.parts; ++index) {
               const s32 x = part_of_word(a, index, bits, how.a_is_signed);
               const s32 y = part_of_word(b, index, bits, how.b_is_signed);
               const s32 all[] = {x + y,
                                  x - y,
                                  std::abs(x - y),
                                  std::min(x, y),
                                  std::max(x, y),
                                  (x + y + (x + y >= 0 ? 1 : 0)) >> 1,
                                  holds(how.comparison, x, y)};
               const s32 lowest = how.is_signed ? -(1 << (bits - 1)) : 0;
               const s32 value =
                   how.saturates ? std::clamp(all[how.operation], lowest, lowest + (1 << bits) - 1)
                                 : all[how.operation];
               result += how.adds ? value : (value & ((1U << bits) - 1)) << bits * index;
             }
             return result;
           }),
           std::bit_cast<u32>(setting));
}

struct WordSetting {
  enum Operation : u8 { add, subtract, difference, least, greatest, left, right, compare };
  enum Second : u8 { none, adds, takes_least, takes_greatest };

  u32 operation : 3, second : 2, is_signed : 1, a_is_signed : 1, b_is_signed : 1, saturates : 1,
      clamps_shift : 1, comparison : 22;
};

s64 widened(u32 word, bool is_signed) {
  return is_signed ? s64{static_cast<s32>(word)} : s64{word};
}

s64 first_result(WordSetting how, s64 a, s64 b) {
  const s64 shift = how.clamps_shift ? std::min<s64>(b, 32) : b & 31;
  switch (how.operation) {
    case WordSetting::add: return a + b;
    case WordSetting::subtract: return a - b;
    case WordSetting::difference: return std::abs(a - b);
    case WordSetting::least: return std::min(a, b);
    case WordSetting::greatest: return std::max(a, b);
    case WordSetting::left: return static_cast<s64>(static_cast<u64>(a) << shift);
    case WordSetting::right: return a >> shift;
    default: return holds(how.comparison, a, b);
  }
}

u32 result_on_words(Options options, u32 a, u32 b, u32 c) {
  const auto how = std::bit_cast<WordSetting>(options.bits);
  s64 value = first_result(how, widened(a, how.a_is_signed), widened(b, how.b_is_signed));
  const s64 lowest = how.is_signed ? INT32_MIN : 0;
  if (how.saturates) value = std::clamp(value, lowest, lowest + UINT32_MAX);
  switch (how.second) {
    case WordSetting::adds: return static_cast<u32>(value) + c;
    case WordSetting::takes_least: return std::min(value, widened(c, how.is_signed));
    case WordSetting::takes_greatest: return std::max(value, widened(c, how.is_signed));
    default: return value;
  }
}

// One operation on whole words, and perhaps a second with the third source.
void on_words(Form& form) {
  constexpr std::string_view kNames[] = {"vadd", "vsub", "vabsdiff", "vmin",
                                         "vmax", "vshl", "vshr",     "vset"};
  WordSetting how = {};
  how.operation = std::ranges::find(kNames, form.name()) - kNames;
  how.is_signed = how.operation != WordSetting::compare && form.take_type().is_signed();
  how.a_is_signed = form.take_type().is_signed();
  how.b_is_signed = form.take_type().is_signed();
  how.saturates = form.take("sat");
  how.comparison = take_comparison(form);
  how.second = form.take_one_of({"add", "min", "max"}) + 1;
  if (how.operation == WordSetting::left || how.operation == WordSetting::right) {
    how.clamps_shift = form.take("clamp");
    form.require(!how.b_is_signed && (how.clamps_shift || form.take("wrap")));
  }
  // The manual does not say what a card does with a first result that is too wide for the next
  // step.
  const bool may_be_wide = how.operation <= WordSetting::difference && !how.saturates;
  const bool is_compared = how.second > WordSetting::adds;
  form.require(how.operation == WordSetting::left ? !how.saturates && !is_compared
                                                  : !may_be_wide || !is_compared);
  form.map(how.second == WordSetting::none ? scalar([](Options options, u32 a, u32 b) {
             return result_on_words(options, a, b, 0);
           })
                                           : scalar([](Options options, u32 a, u32 b, u32 c) {
                                               return result_on_words(options, a, b, c);
                                             }),
           std::bit_cast<u32>(how));
}

}  // namespace

std::span<const Family> video_instructions() {
  static constexpr Family kAll[] = {
      {"dp4a", dot_product},   {"dp2a", dot_product},  {"vadd", on_words},
      {"vsub", on_words},      {"vabsdiff", on_words}, {"vmin", on_words},
      {"vmax", on_words},      {"vshl", on_words},     {"vshr", on_words},
      {"vset", on_words},      {"vadd2", on_parts},    {"vadd4", on_parts},
      {"vsub2", on_parts},     {"vsub4", on_parts},    {"vabsdiff2", on_parts},
      {"vabsdiff4", on_parts}, {"vmin2", on_parts},    {"vmin4", on_parts},
      {"vmax2", on_parts},     {"vmax4", on_parts},    {"vavrg2", on_parts},
      {"vavrg4", on_parts},    {"vset2", on_parts},    {"vset4", on_parts},

  };
  return kAll;
}

}  // namespace cudashim::simulator::interpreter
