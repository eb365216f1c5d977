#include "interpreter/builder.hpp"

#include <algorithm>
#include <charconv>

#include "interpreter/form.hpp"

namespace cudashim::simulator::interpreter {

namespace {

constexpr std::size_t kMostInstructions = 1 << 22;
constexpr std::size_t kLargestFrame = 512 << 10;
constexpr std::size_t kLargestShared = 1 << 20;

}  // namespace

std::shared_ptr<const Program> decode(const Linked& linked, std::string_view kernel,
                                      const AddressOfVariable& address_of_variable) {
  return Builder(linked, address_of_variable).build(kernel);
}

std::shared_ptr<const Program> Builder::build(std::string_view kernel) {
  if (add_function(linked_.function(kernel)) == nullptr)
    throw Unsupported{"a kernel that has no body"};
  // NOLINTNEXTLINE(modernize-loop-convert): decoding adds to them.
  for (std::size_t index = 0; index < program_->functions.size(); ++index) {
    function_ = &program_->functions[index];
    try {
      decode_function();
    } catch (const Unsupported& lack) {
      if (!has_indirect_calls_ || index < functions_named_) throw;
      function_->lack = lack.what;
    }
  }
  std::map<const Function*, bool> is_open;
  program_->may_recurse =
      has_indirect_calls_ || calls_itself(&program_->functions.front(), is_open);
  program_->shared_size = (program_->shared_size + 15) / 16 * 16;
  registers_.finish();
  return program_;
}

const Function* Builder::add_function(Found<PtxFunction> source) {
  if (source.thing == nullptr) return nullptr;
  Function*& known = functions_[source.thing];
  if (known == nullptr) known = &program_->functions.emplace_back(Function{source});
  return known;
}

const Function* Builder::callee(std::string_view name) {
  return add_function(linked_.function(name, function_->source.module));
}

// A pointer can come from the host, so any function may be called through one.
void Builder::add_all_functions() {
  if (std::exchange(has_indirect_calls_, true)) return;
  functions_named_ = program_->functions.size();
  for (const PtxModule& module : linked_.modules) {
    for (const auto& [name, each] : module.functions) {
      if (!each.is_kernel && !each.body.empty()) add_function({&module, &each});
    }
  }
}

bool Builder::calls_itself(const Function* function,
                           std::map<const Function*, bool>& is_open) const {
  if (const auto seen = is_open.find(function); seen != is_open.end()) return seen->second;
  if (is_open.size() > 1000) return true;  // It is the safe answer, and this need not go deeper.
  is_open[function] = true;
  for (const Call& call : program_->calls) {
    if (call.caller == function && call.callee != nullptr && calls_itself(call.callee, is_open))
      return true;
  }
  return is_open[function] = false;
}

void Builder::decode_function() {
  const PtxFunction& source = *function_->source.thing;
  function_->entry = program_->instructions.size();
  drafts_.clear();
  references_.clear();
  scopes_.assign(1, {0, 0});
  scope_ = frame_top_ = 0;
  origin_ = {function_->source.module, source.body.data(), {}};
  frame_pointer_ = registers_.variable(1);
  declare_parameters();
  parse_body(source, [&](const PtxStatement& statement) { decode_statement(statement); });
  PtxStatement last;
  last.kind = PtxStatement::Kind::instruction;
  last.text = "ret";
  decode_statement(last);
  drop_needless_pauses();
  shorten_branches();
  resolve_labels(registers_.add(std::move(drafts_), *function_, frame_pointer_));
}

void Builder::decode_statement(const PtxStatement& statement) {
  switch (statement.kind) {
    case PtxStatement::Kind::open:
      scopes_.push_back({scope_, frame_top_});
      scope_ = scopes_.size() - 1;
      break;
    case PtxStatement::Kind::close:
      frame_top_ = scopes_[scope_].frame_top;
      scope_ = scopes_[scope_].parent;
      break;
    case PtxStatement::Kind::label:
      scopes_[scope_].labels[last_label_ = statement.text] = drafts_.size();
      has_label_ = true;
      break;
    case PtxStatement::Kind::targets:
      target_lists_[last_label_].clear();
      for (const PtxOperand& each : statement.operands)
        target_lists_[last_label_].push_back(each.text);
      break;
    case PtxStatement::Kind::variable: declare(statement.variable); break;
    case PtxStatement::Kind::instruction:
      if (statement.text.starts_with("ret")) {
        move_registers(function_->source.thing->results, function_->results, true);
      }
      if (!statement.operands.empty())
        origin_ = {origin_.module, statement.text.data(), statement.source};
      Form(*this, statement).decode();
  }
}

// A function's parameters and results lie in its frame, also those that it has as registers.
void Builder::declare_parameters() {
  const PtxFunction& source = *function_->source.thing;
  const auto declare_in_frame = [&](const PtxVariable& each) {
    declare(each);
    if (each.space == ".reg") return add_to_frame(each.size, each.alignment);
    return Place{static_cast<u32>(scopes_[0].symbols.at(each.name).offset),
                 static_cast<u32>(each.size)};
  };
  for (std::size_t index = 0; const PtxVariable& each : source.parameters) {
    if (source.is_kernel) {
      scopes_[0].symbols[each.name] = {Symbol::Kind::argument,
                                       source.facts.parameters[index++].offset};
    } else {
      function_->parameters.push_back(declare_in_frame(each));
    }
  }
  std::ranges::transform(source.results, std::back_inserter(function_->results), declare_in_frame);
  if (!source.is_kernel) move_registers(source.parameters, function_->parameters, false);
}

void Builder::move_registers(const std::vector<PtxVariable>& variables,
                             const std::vector<Place>& places, bool is_store) {
  for (std::size_t index = 0; index < variables.size(); ++index) {
    const PtxVariable& each = variables[index];
    if (each.space != ".reg" || each.count != 0) continue;
    emit(frame_access(*this, is_store, places[index].offset,
                      scopes_[0].symbols.at(each.name).registers, each.element_size));
  }
}

void Builder::declare(const PtxVariable& variable) {
  Scope& scope = scopes_[scope_];
  if (variable.space == ".reg" && variable.count != 0) {
    scope.numbered[variable.name] = variable;
  } else if (variable.space == ".reg") {
    scope.symbols[variable.name] = registers_for(variable);
  } else if (variable.space == ".local" || variable.space == ".param") {
    const Place place = add_to_frame(variable.size, variable.alignment);
    scope.symbols[variable.name] = {Symbol::Kind::local, place.offset, place.size};
  } else if (variable.space == ".shared") {
    scope.symbols[variable.name] = symbol_of({nullptr, &variable});
  } else {
    const auto& [module, function] = function_->source;
    const auto found = function->statics.find(variable.name.data());
    if (found == function->statics.end() || !variable.relocations.empty())
      throw Unsupported{"the variable " + std::string(variable.name) + " within a function"};
    scope.symbols[variable.name] = symbol_of({module, &found->second});
  }
}

Symbol Builder::registers_for(const PtxVariable& variable) {
  Symbol symbol = {Symbol::Kind::registers, 0, static_cast<u32>(variable.element_size)};
  for (std::size_t lane = 0; lane < variable.lanes; ++lane) {
    symbol.registers.push_back(registers_.variable((variable.element_size + 3) / 4));
  }
  return symbol;
}

Symbol Builder::symbol_of(Found<PtxVariable> found) {
  const PtxVariable& variable = *found.thing;
  if (variable.space == ".global" || variable.space == ".const")
    return {Symbol::Kind::address, address_of_variable_(found)};
  if (variable.space != ".shared")
    throw Unsupported{"a variable in " + std::string(variable.space) + " outside a function"};
  if (variable.is_external) return {Symbol::Kind::dynamic_shared};
  const std::size_t offset = variable.place(program_->shared_size);
  require_within(program_->shared_size, kLargestShared, "bytes of shared memory");
  return {Symbol::Kind::shared, offset};
}

u32 Builder::reserved_shared_offset() {
  Place& reserved = program_->reserved_shared;
  if (reserved.size == 0) {
    PtxVariable scratch;
    scratch.size = reserved.size = 288;  // What NVIDIA's headers count on.
    scratch.alignment = 16;
    reserved.offset = scratch.place(program_->shared_size);
  }
  return reserved.offset;
}

std::optional<Symbol> Builder::find(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  std::size_t number = ~std::size_t{0};
  std::from_chars(name.data() + stem.size(), name.data() + name.size(), number);
  for (std::size_t index = scope_;; index = scopes_[index].parent) {
    Scope& scope = scopes_[index];
    if (const auto found = scope.symbols.find(name); found != scope.symbols.end())
      return found->second;
    if (const auto all = scope.numbered.find(stem);
        all != scope.numbered.end() && number < all->second.count) {
      return scope.symbols[name] = registers_for(all->second);
    }
    if (index == 0) break;
  }
  const PtxModule* module = function_->source.module;
  if (const auto found = linked_.variable(name, module); found.thing != nullptr) {
    if (!variables_.contains(found.thing)) variables_.emplace(found.thing, symbol_of(found));
    return variables_.at(found.thing);
  }
  if (const auto found = linked_.function(name, module); found.thing != nullptr) {
    return Symbol{Symbol::Kind::address, address_of(*found.thing)};
  }
  if (module->variables.contains(name) || module->functions.contains(name)) {
    throw Unsupported{std::string(name) + " (whose PTX is not there)"};
  }
  return std::nullopt;
}

Place Builder::add_to_frame(std::size_t size, std::size_t alignment) {
  const std::size_t offset = PtxVariable{.alignment = alignment, .size = size}.place(frame_top_);
  require_within(frame_top_, kLargestFrame, "bytes of local memory");
  function_->frame_size = std::max<u32>(function_->frame_size, (frame_top_ + 31) / 32 * 32);
  return {static_cast<u32>(offset), static_cast<u32>(size)};
}

void Builder::emit(Draft draft) {
  require_within(std::max(draft.to.size(), draft.from.size()), 255, "operands");
  require_within(program_->instructions.size() + drafts_.size(), kMostInstructions, "instructions");
  draft.has_label = std::exchange(has_label_, false);
  draft.origin = origin_;
  drafts_.push_back(std::move(draft));
}

void Builder::branch_to(std::string_view label) {
  references_.push_back({scope_, label, static_cast<u32>(drafts_.size() - 1)});
}

u32 Builder::branch_table(std::string_view label) {
  const std::size_t table = program_->branch_tables.size();
  program_->branch_tables.emplace_back();
  for (const std::string_view each : target_lists_[label])
    references_.push_back({scope_, each, 0, table});
  return table;
}

u32 Builder::target_of(const Reference& reference) const {
  std::size_t scope = reference.scope;
  while (scope != 0 && !scopes_[scope].labels.contains(reference.label))
    scope = scopes_[scope].parent;
  const auto found = scopes_[scope].labels.find(reference.label);
  if (found == scopes_[scope].labels.end())
    throw BadImage{"there is no label " + std::string(reference.label)};
  return found->second;
}

// On a card a load from its memory takes so long that the block's other warps catch up. Programs
// lean on that without knowing: they read shared memory, load its next contents, and store those
// with no barrier between. So a warp pauses at such a load. --check races still reports it.
void Builder::drop_needless_pauses() {
  std::multimap<u32, u32> branches;
  for (const Reference& each : references_) branches.emplace(each.draft, target_of(each));
  const bool has_barrier = std::ranges::any_of(
      drafts_, [](const Draft& each) { return each.instruction.role == Role::barrier; });
  std::vector<bool> has_read_shared(drafts_.size() + 1);  // Since a barrier, on some way to each.
  for (int round = 0; round < 2 && has_barrier; ++round) {
    for (u32 index = 0; index < drafts_.size(); ++index) {
      const auto [role, space] =
          std::pair(drafts_[index].instruction.role, drafts_[index].instruction.space);
      const bool holds = has_read_shared[index] && role != Role::barrier && role != Role::pause;
      if (!holds && (role != Role::load || space != Space::shared)) continue;
      has_read_shared[index + 1] = true;
      if (const auto branch = branches.find(index); branch != branches.end())
        has_read_shared[branch->second] = true;
    }
  }
  for (u32 index = 0; index < drafts_.size(); ++index) {
    if (drafts_[index].instruction.role == Role::pause)
      drafts_[index].is_dropped = !has_read_shared[index];
  }
}

// A branch over one other becomes that one, with the opposite guard.
void Builder::shorten_branches() {
  for (Reference& reference : references_) {
    Draft& first = drafts_[reference.draft];
    if (reference.table != Reference::kNoTable || !first.guard || first.is_dropped ||
        target_of(reference) != reference.draft + 2)
      continue;
    Draft& second = drafts_[reference.draft + 1];
    if (second.instruction.role != Role::branch || second.guard || second.has_label) continue;
    second.guard = first.guard;
    second.instruction.guard_flip = ~first.instruction.guard_flip;
    first.is_dropped = true;
    reference.is_needed = false;
  }
}

void Builder::resolve_labels(const std::vector<u32>& places) {
  for (const Reference& reference : references_) {
    const u32 target = places[target_of(reference)];
    if (reference.table != Reference::kNoTable) {
      program_->branch_tables[reference.table].push_back(target);
    } else if (reference.is_needed) {
      program_->instructions[places[reference.draft]].offset = target;
    }
  }
}

}  // namespace cudashim::simulator::interpreter
