// An instruction's operands: numbers, registers, vectors of them, and addresses.
#include <algorithm>

#include "interpreter/form.hpp"

namespace cudashim::simulator::interpreter {

namespace {

// It counts no time. It only goes on, so that a wait for it ends.
void read_clock(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.clock += 1000;
  for (const int lane : Each{lanes}) set(destination(warp, instruction, 0), lane, warp.clock);
}

}  // namespace

const PtxOperand& Form::operand(std::size_t index) const {
  require(index < operand_count());
  return statement_.operands[index];
}

u64 Form::immediate(std::size_t index) const {
  require(operand(index).kind == PtxOperand::Kind::number);
  return operand(index).bits(8, false);
}

u32 Form::small_number(std::size_t index, u32 limit) const {
  return operand(index).kind == PtxOperand::Kind::number && immediate(index) < limit
             ? immediate(index)
             : 0;
}

// A part of a vector register is named as in v.x.
std::optional<Value> Form::register_named(std::string_view name) {
  const std::size_t dot = name.find('.');
  const std::optional<Symbol> symbol = builder.find(name.substr(0, dot));
  if (!symbol || symbol->kind != Symbol::Kind::registers) return std::nullopt;
  const std::size_t lane =
      dot == std::string_view::npos ? 0 : std::string_view("xyzwrgba").find(name.back()) % 4;
  require(lane < symbol->registers.size() &&
          (dot == std::string_view::npos) == (symbol->registers.size() == 1));
  return symbol->registers[lane];
}

Value Form::in(const PtxOperand& operand, Type type) {
  if (operand.kind == PtxOperand::Kind::list && operand.parts.size() == 1 && !operand.is_negated &&
      operand.addend == 0) {
    return in(operand.parts[0], type);
  }
  require(operand.parts.empty() && operand.kind <= PtxOperand::Kind::number);
  if (operand.kind == PtxOperand::Kind::number) {
    const u64 bits = operand.bits(type.size(), type.is_float());
    return constant(type.kind == Type::Kind::predicate ? all_ones_if(bits != 0) : bits,
                    type.slots());
  }
  std::optional<Value> value = register_named(operand.text);
  if (!value && !operand.is_negated) {
    if (const auto symbol = builder.find(operand.text))
      return address_of(*symbol, operand.addend, type.slots());
    value = special_register(operand.text);
  }
  if (!value) throw BadImage{std::string(operand.text) + " is not declared"};
  require(value->slots >= type.slots() &&
          (!operand.is_negated || type.kind == Type::Kind::predicate));
  if (operand.is_negated) return apply(vector([](u32 a) { return ~a; }), {*value});
  if (operand.addend == 0) return *value;
  const Value addend = constant(operand.addend, type.slots());
  return apply(type.slots() == 2 ? scalar([](u64 a, u64 b) { return a + b; })
                                 : scalar([](u32 a, u32 b) { return a + b; }),
               {*value, addend});
}

Value Form::address_of(const Symbol& symbol, s64 addend, u32 slots) {
  require(slots <= 2);
  const u64 offset = symbol.offset + addend;
  if (symbol.kind == Symbol::Kind::shared) return constant(offset, slots);
  if (symbol.kind == Symbol::Kind::address || symbol.kind == Symbol::Kind::argument) {
    require(slots == 2);
    return constant(offset + (symbol.kind == Symbol::Kind::argument ? kParameterWindow : 0), 2);
  }
  const Value base = symbol.kind == Symbol::Kind::local
                         ? builder.frame_pointer()
                         : builder.registers().preset(Preset::Kind::dynamic_shared_start, 0);
  return apply(vector([](u32 a, u32 b) { return u64{a + b}; }), {base, constant(offset)});
}

std::optional<Value> Form::special_register(std::string_view name) {
  using Kind = Preset::Kind;
  const auto preset = [&](Kind kind, u64 value = 0) {
    return builder.registers().preset(kind, value);
  };
  const std::string_view stem = name.substr(0, name.find('.'));
  const u64 axis = std::string_view("xyz").find(name.back());
  if (stem.size() + 2 == name.size() && axis < 3) {
    if (stem == "%tid") return preset(Kind::thread_index, axis);
    if (stem == "%ntid") return preset(Kind::block_size, axis);
    if (stem == "%ctaid") return preset(Kind::block_index, axis);
    if (stem == "%nctaid") return preset(Kind::grid_size, axis);
  }
  if (name == "WARP_SZ") return constant(kLanes, 2);
  if (name == "%laneid") return preset(Kind::lane);
  if (name == "%warpid") return preset(Kind::warp);
  if (name == "%nwarpid") return constant(kLanes);
  if (name == "%smid") return preset(Kind::multiprocessor);
  if (name == "%nsmid") return preset(Kind::multiprocessors);
  if (name == "%dynamic_smem_size") return preset(Kind::dynamic_shared_size);
  if (name == "%reserved_smem_offset_1") return constant(builder.reserved_shared_offset());
  if (name == "%envreg1") return preset(Kind::workspace);
  if (name == "%envreg0" || name == "%envreg2") return constant(0);
  for (u64 bits = 1; const std::string_view end : {"lt", "eq", "le", "gt", "", "ge"}) {
    if (name.starts_with("%lanemask_") && name.substr(10) == end)
      return preset(Kind::lanes_mask, bits);
    ++bits;
  }
  if (name == "%clock" || name == "%clock64" || name == "%globaltimer" ||
      name == "%globaltimer_lo") {
    const Value now = builder.registers().temporary(2);
    emit({{.run = read_clock}, {now}});
    return now;
  }
  for (const std::string_view start :
       {"%cluster", "%ncluster", "%envreg", "%gridid", "%pm", "%reserved", "%total_smem", "%aggr",
        "%is_explicit", "%current_graph", "%clock", "%globaltimer", "%tid", "%ntid", "%ctaid",
        "%nctaid"}) {
    if (name.starts_with(start)) throw Unsupported{"the register " + std::string(name)};
  }
  return std::nullopt;
}

Value Form::out(const PtxOperand& operand, Type type) {
  require(operand.kind == PtxOperand::Kind::name);
  if (operand.text == "_") return builder.registers().temporary(type.slots());
  const std::optional<Value> value = register_named(operand.text);
  if (!value) throw BadImage{std::string(operand.text) + " is no register"};
  require(value->slots == type.slots() || (value->slots == 2 && type.slots() == 1));
  if (value->slots > type.slots()) to_extend_.emplace_back(*value, type);
  return value->part(0, type.slots());
}

std::optional<Value> Form::second_out(std::size_t index) {
  if (operand(index).second.empty()) return std::nullopt;
  return out({.text = operand(index).second}, Type::of<bool>());
}

bool Form::is_predicate(std::size_t index) const {
  const auto symbol = builder.find(operand(index).text);
  return symbol && symbol->kind == Symbol::Kind::registers && symbol->size == 1;
}

std::size_t Form::lanes_of(std::size_t index) const {
  const PtxOperand& own = operand(index);
  if (own.kind == PtxOperand::Kind::vector) return own.parts.size();
  const auto symbol = own.kind == PtxOperand::Kind::name ? builder.find(own.text) : std::nullopt;
  return symbol && symbol->kind == Symbol::Kind::registers ? symbol->registers.size() : 1;
}

std::vector<Value> Form::all_in(std::size_t index, Type type) {
  const PtxOperand& own = operand(index);
  if (own.kind != PtxOperand::Kind::vector)
    return lanes_of(index) > 1 ? vector_register(own, type) : std::vector{in(own, type)};
  std::vector<Value> values;
  values.reserve(own.parts.size());
  for (const PtxOperand& each : own.parts) values.push_back(in(each, type));
  return values;
}

std::vector<Value> Form::all_out(std::size_t index, Type type) {
  const PtxOperand& own = operand(index);
  if (own.kind != PtxOperand::Kind::vector)
    return lanes_of(index) > 1 ? vector_register(own, type) : std::vector{out(own, type)};
  std::vector<Value> values;
  values.reserve(own.parts.size());
  for (const PtxOperand& each : own.parts) values.push_back(out(each, type));
  return values;
}

std::vector<Value> Form::vector_register(const PtxOperand& operand, Type type) {
  std::vector<Value> values = builder.find(operand.text).value_or(Symbol{}).registers;
  require(values.front().slots == type.slots());
  return values;
}

// A kernel's arguments have generic addresses, and a function's lie in its frame.
Space Form::take_space() {
  if (take("shared") || take("shared::cta")) return Space::shared;
  if (take("local")) return Space::local;
  if (take_one_of({"param", "param::entry", "param::func"}) >= 0) {
    return builder.function().source.thing->is_kernel ? Space::generic : Space::local;
  }
  take_one_of({"global", "const"});
  return Space::generic;
}

Pointer Form::pointer(std::size_t index, Space space) {
  require(operand(index).kind == PtxOperand::Kind::address && operand(index).parts.size() == 1);
  PtxOperand inner = operand(index).parts[0];
  const s64 addend = std::exchange(inner.addend, 0);
  const auto symbol =
      inner.kind == PtxOperand::Kind::name ? builder.find(inner.text) : std::nullopt;
  if (symbol && symbol->kind == Symbol::Kind::local) {
    return {builder.frame_pointer(), static_cast<s64>(symbol->offset + addend), Space::local};
  }
  if (symbol &&
      (symbol->kind == Symbol::Kind::shared || symbol->kind == Symbol::Kind::dynamic_shared))
    space = Space::shared;
  return {in(inner, space == Space::generic ? Type::of<u64>() : Type::of<u32>()), addend, space};
}

}  // namespace cudashim::simulator::interpreter
