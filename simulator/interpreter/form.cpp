#include "interpreter/form.hpp"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstdlib>

namespace cudashim::simulator::interpreter {

namespace {

using TypeKind = Type::Kind;

std::optional<Type> type_named(std::string_view word) {
  static const auto* const types = [] {
    auto* all = new std::map<std::string, Type, std::less<>>{
        {"pred", {TypeKind::predicate, 1}},    {"f32", {TypeKind::float_, 32}},
        {"f64", {TypeKind::float_, 64}},       {"f16", {TypeKind::half, 16}},
        {"f16x2", {TypeKind::half, 16, 2}},    {"bf16", {TypeKind::bfloat, 16}},
        {"bf16x2", {TypeKind::bfloat, 16, 2}}, {"tf32", {TypeKind::tf32, 32}},
        {"e4m3", {TypeKind::e4m3, 8}},         {"e5m2", {TypeKind::e5m2, 8}},
        {"e4m3x2", {TypeKind::e4m3, 8, 2}},    {"e5m2x2", {TypeKind::e5m2, 8, 2}},
        {"b128", {TypeKind::bits, 128}},       {"s4", {TypeKind::signed_, 4}},
        {"u4", {TypeKind::unsigned_, 4}}};
    for (const u32 bits : {8, 16, 32, 64}) {
      all->emplace("b" + std::to_string(bits), Type{TypeKind::bits, bits});
      all->emplace("u" + std::to_string(bits), Type{TypeKind::unsigned_, bits});
      all->emplace("s" + std::to_string(bits), Type{TypeKind::signed_, bits});
    }
    return all;
  }();
  const auto found = types->find(word);
  return found != types->end() ? std::optional(found->second) : std::nullopt;
}

const std::multimap<std::string_view, Family>& table_of_instructions() {
  static const auto* const table = [] {
    auto* all = new std::multimap<std::string_view, Family>;
    for (const auto families :
         {atomic_instructions, bit_instructions, collective_instructions, comparison_instructions,
          control_instructions, conversion_instructions, copy_instructions, float_instructions,
          half_instructions, integer_instructions, matrix_instructions, mbarrier_instructions,
          memory_instructions, video_instructions}) {
      for (const Family& each : families()) all->emplace(each.name, each);
    }
    return all;
  }();
  return *table;
}

// The inner handler is called through a pointer, so no arithmetic moves across the changes.
void with_rounding(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kModes[instruction.offset]);
  instruction.inner(warp, instruction, lanes);
  std::fesetround(FE_TONEAREST);
}

void copy_two_slots(Warp& warp, const Instruction& instruction, Mask lanes) {
  for (int half = 0; half < 2; ++half) {
    Slot value;
    assign(value, source(warp, instruction, 0)[half], kAllLanes);
    assign(destination(warp, instruction, 0)[half], value, lanes | instruction.dead_lanes);
  }
}

}  // namespace

#ifdef __x86_64__
// CUDASHIM_VECTORS is for the tests and the benchmark.
VectorSet best_vector_set() {
  static const VectorSet best = [] {
    const char* variable = std::getenv("CUDASHIM_VECTORS");
    const std::string_view wanted = variable != nullptr ? variable : "";
    __builtin_cpu_init();
    if (wanted == "sse2" || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2")) {
      return VectorSet::sse2;
    }
    const bool has_avx512 = __builtin_cpu_supports("avx512vl") &&
                            __builtin_cpu_supports("avx512bw") &&
                            __builtin_cpu_supports("avx512dq");
    return has_avx512 && wanted != "avx2" ? VectorSet::avx512 : VectorSet::avx2;
  }();
  return best;
}
#endif

Form::Form(Builder& builder, const PtxStatement& statement)
    : builder(builder), statement_(statement) {
  for (std::string_view rest = statement.text; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find('.'));
    modifiers_.push_back(word.substr(0, word.find_first_of(" \t\r\n")));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  name_ = modifiers_.front();
  modifiers_.erase(modifiers_.begin());
}

void Form::decode() {
  if (!statement_.guard.text.empty())
    guard_ = in({.text = statement_.guard.text}, Type::of<bool>());
  const std::optional<Type> type = peek_type();
  const auto types = !type                     ? Family::Types::any
                     : type->is_float()        ? Family::Types::floats
                     : type->is_narrow_float() ? Family::Types::halves
                                               : Family::Types::integers;
  const auto [first, last] = table_of_instructions().equal_range(name_);
  const auto found = std::find_if(first, last, [&](const auto& each) {
    return each.second.types == Family::Types::any || each.second.types == types;
  });
  require(found != last);
  found->second.decode(*this);
  require(modifiers_.empty());
  for (const auto& [wide, narrow] : to_extend_) {
    if (narrow.is_signed()) {
      apply(vector([](s32 low) { return low >> 31; }), wide.part(1), {wide.part(0)});
    } else {
      copy(wide.part(1), constant(0));
    }
  }
}

void Form::refuse() const {
  throw Unsupported{"the instruction " + std::string(statement_.text.substr(0, 200))};
}

bool Form::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Form::take_one_of(std::initializer_list<std::string_view> modifiers) {
  const auto first = std::ranges::find_first_of(modifiers_, modifiers);
  if (first == modifiers_.end()) return -1;
  const auto place = std::ranges::find(modifiers, *first) - modifiers.begin();
  modifiers_.erase(first);
  return static_cast<int>(place);
}

void Form::ignore(std::initializer_list<std::string_view> words) {
  std::erase_if(modifiers_, [&](std::string_view each) {
    return std::ranges::any_of(words, [&](std::string_view word) {
      return word.ends_with(':') ? each.starts_with(word) : each == word;
    });
  });
}

std::string_view Form::take_starting_with(std::string_view start) {
  const auto found = std::ranges::find_if(
      modifiers_, [&](std::string_view each) { return each.starts_with(start); });
  require(found != modifiers_.end());
  const std::string_view word = *found;
  modifiers_.erase(found);
  return word;
}

std::optional<Type> Form::peek_type() const {
  for (const std::string_view each : modifiers_) {
    if (const auto type = type_named(each)) return type;
  }
  return std::nullopt;
}

Type Form::take_type() {
  for (auto each = modifiers_.begin(); each != modifiers_.end(); ++each) {
    if (const auto type = type_named(*each)) {
      modifiers_.erase(each);
      return *type;
    }
  }
  refuse();
}

std::optional<Rounding> Form::take_rounding() {
  const int place = take_one_of({"rn", "rz", "rm", "rp"});
  return place < 0 ? std::nullopt : std::optional(static_cast<Rounding>(place));
}

void Form::emit(Draft draft) {
  draft.guard = guard_;
  draft.instruction.guard_flip = statement_.guard.is_negated ? kAllLanes : 0;
  builder.emit(std::move(draft));
}

void Form::apply(const Operation& operation, Value to, std::vector<Value> from, u32 options) {
  emit({.instruction = {.run = operation.handler, .options = options},
        .to = {to},
        .from = std::move(from),
        .is_pure = true,
        .step = operation.step});
}

Value Form::apply(const Operation& operation, std::vector<Value> from, u32 options) {
  const Value result = builder.registers().temporary(operation.result.slots());
  apply(operation, result, std::move(from), options);
  return result;
}

void Form::copy(Value to, Value from) {
  const Handler handler =
      to.slots == 1 ? vector([](u32 a) { return a; }).handler : vectorized<copy_two_slots>();
  const u32 step = std::min(to.slots, 2U);
  for (u32 first = 0; first < to.slots; first += step) {
    emit({.instruction = {.run = handler},
          .to = {to.part(first, step)},
          .from = {from.part(first, step)},
          .is_pure = true,
          .is_copy = true});
  }
}

Value Form::flushed(Value value) {
  return apply(vector([](u32 bits) { return (bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits; }),
               {value});
}

void Form::map(const Operation& operation, u32 options) {
  require(operand_count() == operation.sources.size() + 1 && operand(0).second.empty());
  std::vector<Value> from;
  from.reserve(operation.sources.size());
  for (const Type type : operation.sources) from.push_back(in(from.size() + 1, type));
  finish(operation, out(0, operation.result), from, options);
}

void Form::finish(const Operation& operation, Value to, std::vector<Value> from, u32 options) {
  constexpr Type kSingle = Type::of<float>();
  for (std::size_t index = 0; index < from.size() && flushes; ++index) {
    if (operation.sources[index] == kSingle) from[index] = flushed(from[index]);
  }
  const bool flushes_result = flushes && operation.result == kSingle;
  Value result = flushes_result || saturates ? builder.registers().temporary(to.slots) : to;
  Instruction instruction = {.run = operation.handler, .options = options};
  if (rounding != Rounding::nearest) {
    instruction.inner = std::exchange(instruction.run, with_rounding);
    instruction.offset = static_cast<s64>(rounding);
  }
  emit({.instruction = instruction,
        .to = {result},
        .from = std::move(from),
        .is_pure = true,
        .step = operation.step});
  if (flushes_result) result = flushed(result);
  if (saturates) {
    with_float(*this, operation.result, [&]<typename F>(F) {
      apply(vector([](F a) { return a > 1 ? F{1} : a > 0 ? a : F{0}; }), to, {result});
    });
  } else if (flushes_result) {
    copy(to, result);
  }
}

}  // namespace cudashim::simulator::interpreter
