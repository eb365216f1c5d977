// PTX as it is written. Its views point into the text, which has to outlive them.
#pragma once

#include <functional>
#include <span>

#include "images/code.hpp"

namespace cudashim::simulator {

struct PtxOperand {
  // A vector is in braces, a list in parentheses and an address in square brackets. A name or a
  // number may have parts too, as in generic(x).
  enum class Kind : std::uint8_t { name, number, vector, list, address, expression };

  Kind kind = Kind::name;
  std::string_view text = {};
  bool is_negated = false;       // By ! or -.
  std::int64_t addend = 0;       // As in table+8.
  std::string_view second = {};  // As in p|q.
  std::vector<PtxOperand> parts = {};

  // Of a number such as 7, 0x1f, 1.5 or 0f3F800000, as a value of that type.
  [[nodiscard]] std::uint64_t bits(std::size_t size, bool is_float) const;
};

// A place in a variable's first value that holds an address, or one byte of an address.
struct PtxRelocation {
  std::size_t offset;
  std::size_t size;
  std::string_view symbol;
  std::int64_t addend;
  int shift;
};

struct PtxVariable {
  std::string_view name = {};
  std::string_view space = {};  // Such as .reg or .shared.
  std::size_t element_size = 0;
  std::size_t lanes = 1;  // Of a vector.
  std::size_t alignment = 1;
  std::size_t size = 0;
  std::size_t count = 0;  // Of registers that are declared as %r<count>.
  bool is_float = false;
  bool is_managed = false;
  bool is_external = false;
  bool is_visible = false;
  bool is_evaluated = true;  // Whether its first value is known.
  std::string first_bytes = {};
  std::vector<PtxRelocation> relocations = {};

  // Adds it to those that take `total` bytes, and gives its offset.
  std::size_t place(std::size_t& total) const;
};

struct SourceLine {
  std::uint32_t file = 0;
  std::uint32_t line = 0;
  std::uint32_t outer_file = 0;  // Where it was inlined, if it was.
  std::uint32_t outer_line = 0;
};

struct PtxStatement {
  // `targets` is a list of labels for brx, under the label before it.
  enum class Kind : std::uint8_t { open, close, label, variable, instruction, targets };

  Kind kind = Kind::open;
  std::string_view text;  // The label, or the instruction with its modifiers.
  PtxOperand guard;       // Its text is empty if there is none.
  std::vector<PtxOperand> operands;
  PtxVariable variable;
  SourceLine source;
};

struct PtxFunction {
  std::string_view name;
  bool is_kernel = false;
  std::vector<PtxVariable> results;
  std::vector<PtxVariable> parameters;
  std::string_view body;  // With its braces. Empty if it is only declared.
  KernelCode facts;
  // Those of its variables that outlive a call, by where their names stand in the text.
  std::map<const char*, PtxVariable> statics;
};

struct PtxModule {
  std::string_view text;
  std::map<std::string_view, PtxFunction> functions;
  std::map<std::string_view, PtxVariable> variables;
  std::map<std::string_view, std::string_view> aliases;
  std::map<std::uint32_t, std::string_view> files;
};

// Both check the syntax, but neither an instruction's types nor that its registers are declared.
PtxModule parse_ptx(std::string_view text);
void parse_body(const PtxFunction& function, const std::function<void(const PtxStatement&)>& visit);

}  // namespace cudashim::simulator
