// One instruction as it is decoded. A family's function takes the modifiers that it knows, and
// emits handlers. A modifier that is left over makes the instruction unsupported, so none is ever
// ignored by mistake.
#pragma once

#include <algorithm>

#include "interpreter/builder.hpp"
#include "interpreter/lanes.hpp"

namespace cudashim::simulator::interpreter {

// Such as s32, b8 or f16x2.
struct Type {
  enum class Kind : u8 {
    bits,
    unsigned_,
    signed_,
    float_,
    half,
    bfloat,
    tf32,
    e4m3,
    e5m2,
    predicate
  };

  Kind kind;
  u32 bits;
  u32 count = 1;

  [[nodiscard]] bool is_integer() const { return kind <= Kind::signed_ && count == 1; }
  [[nodiscard]] bool is_signed() const { return kind == Kind::signed_; }
  [[nodiscard]] bool is_float() const { return kind == Kind::float_; }
  [[nodiscard]] bool is_narrow_float() const { return kind == Kind::half || kind == Kind::bfloat; }
  [[nodiscard]] u32 size() const { return (bits * count + 7) / 8; }
  [[nodiscard]] u32 slots() const { return (size() + 3) / 4; }
  bool operator==(const Type&) const = default;

  template <typename Value>
  static constexpr Type of() {
    if (std::is_same_v<Value, bool>) return {Kind::predicate, 1};
    return {std::is_floating_point_v<Value> ? Kind::float_
            : std::is_signed_v<Value>       ? Kind::signed_
                                            : Kind::unsigned_,
            8 * sizeof(Value)};
  }
};

enum class Rounding : u8 { nearest, zero, down, up, away };  // As rn, rz, rm, rp and rna.

// A register with a constant added, in a space.
struct Pointer {
  Value base;
  s64 offset;
  Space space;
};

// A handler, with the types of its result and its sources.
struct Operation {
  Handler handler = nullptr;
  Type result = {};
  std::vector<Type> sources = {};
  AddressStep step = AddressStep::none;
};

template <typename Result, typename... Sources>
Operation operation_with(Handler handler, Result (*)(Sources...)) {
  return {handler, Type::of<Result>(), {Type::of<Sources>()...}};
}

// For what is rare, or cannot be vectorised.
template <typename Function>
Operation scalar(Function) {
  return operation_with(Lanewise<Function>::run,
                        static_cast<typename Lanewise<Function>::Types*>(nullptr));
}

template <typename Function>
Operation vector(Function function) {
  Operation operation = scalar(function);
  if constexpr (Lanewise<Function>::kIsWide)
    operation.handler = vectorized<Lanewise<Function>::run>();
  return operation;
}

class Form {
 public:
  Form(Builder& builder, const PtxStatement& statement);
  void decode();
  [[noreturn]] void refuse() const;
  void require(bool holds) const {
    if (!holds) refuse();
  }

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] bool has(std::string_view modifier) const {
    return std::ranges::count(modifiers_, modifier) != 0;
  }
  bool take(std::string_view modifier);
  // Its place among them, or -1.
  int take_one_of(std::initializer_list<std::string_view> modifiers);
  // For hints that change no result. One that ends with a colon stands for all that begin so.
  void ignore(std::initializer_list<std::string_view> words);
  void ignore_all() { modifiers_.clear(); }
  // The first that is left.
  Type take_type();
  [[nodiscard]] std::optional<Type> peek_type() const;
  std::optional<Rounding> take_rounding();
  std::string_view take_starting_with(std::string_view start);

  [[nodiscard]] std::size_t operand_count() const { return statement_.operands.size(); }
  [[nodiscard]] const PtxOperand& operand(std::size_t index) const;
  Value in(const PtxOperand& operand, Type type);
  Value in(std::size_t index, Type type) { return in(operand(index), type); }
  // If the register is wider than the type, it is extended after the instruction.
  Value out(const PtxOperand& operand, Type type);
  Value out(std::size_t index, Type type) { return out(operand(index), type); }
  // Of a vector in braces or a vector register; else the one value.
  std::vector<Value> all_in(std::size_t index, Type type);
  std::vector<Value> all_out(std::size_t index, Type type);
  [[nodiscard]] std::size_t lanes_of(std::size_t index) const;
  [[nodiscard]] bool is_predicate(std::size_t index) const;
  std::optional<Value> second_out(std::size_t index);
  [[nodiscard]] u64 immediate(std::size_t index) const;
  // If it is a number that is at least 1 and less than the limit. Else 0.
  [[nodiscard]] u32 small_number(std::size_t index, u32 limit) const;
  // Takes the modifier of a space.
  Space take_space();
  Pointer pointer(std::size_t index, Space space);
  Value constant(u64 value, u32 slots = 1) {
    return builder.registers().preset(Preset::Kind::constant, value, slots);
  }

  void emit(Draft draft);
  void apply(const Operation& operation, Value to, std::vector<Value> from, u32 options = 0);
  Value apply(const Operation& operation, std::vector<Value> from, u32 options = 0);
  void copy(Value to, Value from);
  // The first operand gets the result, from the others. The three settings below apply.
  void map(const Operation& operation, u32 options = 0);
  Value flushed(Value value);
  void finish(const Operation& operation, Value to, std::vector<Value> from, u32 options = 0);

  bool flushes = false;    // Subnormal values of 32 bits count as zero.
  bool saturates = false;  // A floating-point result is held between 0 and 1.
  Rounding rounding = Rounding::nearest;

  Builder& builder;

 private:
  std::optional<Value> special_register(std::string_view name);
  Value address_of(const Symbol& symbol, s64 addend, u32 slots);
  std::optional<Value> register_named(std::string_view name);
  std::vector<Value> vector_register(const PtxOperand& operand, Type type);

  const PtxStatement& statement_;
  std::string_view name_;
  std::vector<std::string_view> modifiers_;
  std::optional<Value> guard_;
  std::vector<std::pair<Value, Type>> to_extend_;
};

// Calls visit with a value of the C++ type. Types of bits count as unsigned.
template <typename Visit>
void with_integer(const Form& form, Type type, Visit visit) {
  form.require(type.is_integer() && type.bits >= 16 && type.bits <= 64);
  if (type.bits == 16) return type.is_signed() ? visit(s16{}) : visit(u16{});
  if (type.bits == 32) return type.is_signed() ? visit(s32{}) : visit(u32{});
  return type.is_signed() ? visit(s64{}) : visit(u64{});
}

// For what is the same with and without a sign. The upper half of a slot of 16 bits does not
// matter.
template <typename Visit>
void with_unsigned(const Form& form, Type type, Visit visit) {
  form.require(type.size() <= 8);
  return type.size() == 8 ? visit(u64{}) : visit(u32{});
}

template <typename Visit>
void with_float(const Form& form, Type type, Visit visit) {
  form.require(type.is_float());
  return type.bits == 64 ? visit(double{}) : visit(float{});
}

// A row of the table of instructions. Several families may have a name, each for some types.
struct Family {
  enum class Types : u8 { any, integers, floats, halves };

  std::string_view name;
  void (*decode)(Form& form);
  Types types = Types::any;
};

std::span<const Family> atomic_instructions();
std::span<const Family> bit_instructions();
std::span<const Family> collective_instructions();
std::span<const Family> comparison_instructions();
std::span<const Family> control_instructions();
std::span<const Family> conversion_instructions();
std::span<const Family> copy_instructions();
std::span<const Family> float_instructions();
std::span<const Family> half_instructions();
std::span<const Family> integer_instructions();
std::span<const Family> matrix_instructions();
std::span<const Family> mbarrier_instructions();
std::span<const Family> memory_instructions();
std::span<const Family> video_instructions();

// Between registers and the function's frame.
Draft frame_access(Builder& builder, bool is_store, u32 offset, std::vector<Value> registers,
                   std::size_t element_size);
void arrive_after_copies(Form& form);
// Tells the mbarrier that this operand names.
void complete_bulk_copy(Form& form, std::size_t address, Value size);
// To the check for races, what the block's threads did before comes before all that follows.
void emit_fence(Form& form);
Call::BuiltIn built_in_function(std::string_view name);

}  // namespace cudashim::simulator::interpreter
