#include "model/modules.hpp"

#include <cstring>

#include "model/memory.hpp"

namespace cudashim::simulator {

namespace {

// With the addresses in it. None if it is not known.
std::optional<std::string> first_value_from_ptx(const Variable& variable, Context& context) {
  const interpreter::Linked* ptx = variable.module->ptx_for(*context.card);
  if (ptx == nullptr) return std::nullopt;
  const auto [text, declared] =
      variable.declared.thing != nullptr ? variable.declared : ptx->variable(variable.name);
  if (declared == nullptr || !declared->is_evaluated) return std::nullopt;
  std::string bytes = declared->first_bytes;
  for (const PtxRelocation& each : declared->relocations) {
    const auto other = ptx->variable(each.symbol, text);
    const auto function = ptx->function(each.symbol, text);
    Word address = other.thing != nullptr
                       ? variable.module->variable_for(*ptx, other).address_in(context)
                   : function.thing != nullptr ? interpreter::address_of(*function.thing)
                                               : 0;
    address = (address + each.addend) >> each.shift;
    std::memcpy(&bytes[each.offset], &address, each.size);
  }
  return bytes;
}

void write_first_value(Block& block, const Variable& variable, Context& context) {
  static const std::string* const unknown = new std::string("the first value of a device variable");
  const LoadedCode& code = variable.module->code_for(*context.card, variable.name);
  const auto found = code.variables.find(variable.name);
  const bool is_plain = variable.declared.thing == nullptr && found != code.variables.end() &&
                        !found->second.holds_addresses;
  const std::optional<std::string> bytes =
      is_plain ? found->second.first_bytes : first_value_from_ptx(variable, context);
  if (!bytes) {
    if (!block.is_on_host()) block.write(0, {.size = block.size(), .writer = unknown});
    return;
  }
  block.write(0, {.size = block.size()});
  if (!bytes->empty())
    block.write(0,
                {std::min(bytes->size(), block.size()), std::as_bytes(std::span(*bytes)).data()});
}

}  // namespace

Word Variable::address_in(Context& context) {
  Card& card = *context.card;
  module->code_for(card, "the variable " + name);
  if (!managed.empty()) {
    module->place_managed_variables(card);
    return reinterpret_cast<Word>(managed.data());
  }
  Word& address = addresses[context.handle];
  if (the<Memory>().find(address) != nullptr) return address;
  // At first, and after a reset.
  const Allocation& placed =
      the<Memory>().allocate({{}, Kind::device, &card, context.handle, 0, Origin::variable},
                             std::max<std::size_t>(size, 1));
  if (is_constant) placed.block->set_writers(nullptr);
  address = placed.range.start;  // Its first value may hold it.
  write_first_value(*placed.block, *this, context);
  if (!is_constant && (module->skipped_on >> card.number & 1) != 0) {
    placed.block->write(0, {.size = placed.range.size, .writer = card.skips.last});
  }
  return address;
}

const LoadedCode& Module::code_for(const Card& card, const std::string& user) {
  const auto found = code_.find(card.architecture());
  if (found != code_.end()) return found->second;
  LoadedCode code = Binary(data_).load(card, user);
  return code_.try_emplace(card.architecture(), std::move(code)).first->second;
}

const interpreter::Linked* Module::ptx_for(const Card& card) {
  if (the<Settings>().compute_budget == 0) return nullptr;
  if (!ptx_.contains(card.architecture())) {
    interpreter::Linked linked;
    try {
      for (std::string& text : Binary(data_).ptx_for(card)) linked.add(std::move(text));
    } catch (const BadImage& bad) {
      fail_saying(CUDA_ERROR_INVALID_PTX, "a module's PTX is not valid: " + bad.reason + ".");
    }
    ptx_.try_emplace(card.architecture(), std::move(linked));
  }
  const interpreter::Linked& linked = ptx_.at(card.architecture());
  return linked.modules.empty() ? nullptr : &linked;
}

// Several of the linked texts may each have a variable of their own under one name.
Variable& Module::variable_for(const interpreter::Linked& ptx,
                               interpreter::Found<PtxVariable> declared) {
  const PtxVariable& facts = *declared.thing;
  std::string name(facts.name);
  if (!facts.is_visible && ptx.variable(name).thing != &facts) {
    name += "#" + std::to_string(reinterpret_cast<Word>(&facts));
  }
  require(facts.size <= Memory::kLargest >> 10, CUDA_ERROR_OUT_OF_MEMORY);
  Variable& variable = add_variable(name, facts.size, facts.space == ".const", facts.is_managed);
  variable.declared = declared;
  return variable;
}

Variable& Module::add_variable(const std::string& name, std::size_t size, bool is_constant,
                               bool is_managed) {
  Variable& added =
      variables_.try_emplace(name, Variable{this, name, size, is_constant}).first->second;
  if (is_managed && added.managed.empty())
    added.managed.resize(size / sizeof(std::max_align_t) + 1);
  return added;
}

Variable& Module::variable_named(const Card& card, const char* name) {
  require(name != nullptr);
  const LoadedCode& code = code_for(card, name);
  if (!code.is_readable) not_simulated("a variable of compressed code that cannot be read");
  const auto found = code.variables.find(name);
  require(found != code.variables.end(), CUDA_ERROR_NOT_FOUND);
  const VariableCode& facts = found->second;
  require(facts.size <= card.facts.memory, CUDA_ERROR_OUT_OF_MEMORY);
  return add_variable(name, facts.size, facts.is_constant, facts.is_managed);
}

void Module::place_managed_variables(const Card& card) {
  const LoadedCode& code = code_for(card, "a managed variable");
  for (const auto& [name, facts] : code.variables) {
    if (facts.is_managed) variable_named(card, name.c_str());
  }
  for (auto& [name, variable] : variables_) {
    auto* bytes = reinterpret_cast<std::byte*>(variable.managed.data());
    const auto address = reinterpret_cast<Word>(bytes);
    if (variable.managed.empty() || the<Memory>().find(address) != nullptr) continue;
    const std::size_t size = std::max<std::size_t>(variable.size, 1);
    Card* home = &the<Devices>().all()[card.number];
    const Allocation& placed = the<Memory>().add({{address, size},
                                                  Kind::managed,
                                                  home,
                                                  0,
                                                  0,
                                                  Origin::variable,
                                                  std::make_shared<Block>(bytes, size)});
    write_first_value(*placed.block, variable, the<Devices>().primary_context(card));
    variable.addresses[0] = address;
  }
}

// A managed variable's storage stays, since the program may read it as it ends.
void Module::unload() {
  is_loaded = false;
  for (const auto& [name, variable] : variables_) {
    for (const auto& [owner, address] : variable.addresses) {
      // In a forked child they are the parent's.
      const Allocation* found = the<Devices>().is_started() ? the<Memory>().find(address) : nullptr;
      if (found != nullptr && found->origin == Origin::variable) the<Memory>().free(address);
    }
  }
  std::string().swap(bytes_);
}

Handle Modules::add(std::shared_ptr<Module> module) {
  Module& added = *module;
  return added.handle = modules_.add(std::move(module));
}

void Modules::unload(Handle handle) {
  module(handle).unload();
  modules_.remove(handle);
}

void Modules::add_kernel(Handle handle, Handle module, const char* symbol) {
  kernels_[handle] = &all_kernels_.emplace_back(Kernel{handle, modules_.at(module), symbol});
}

Handle Modules::kernel_named(Handle handle, const Card& card, const char* symbol) {
  require(symbol != nullptr);
  const LoadedCode& code = module(handle).code_for(card, symbol);
  require(!code.is_readable || code.kernels.contains(symbol), CUDA_ERROR_NOT_FOUND);
  const auto [entry, is_new] = by_name_.try_emplace({handle, symbol}, new_handle());
  if (is_new) add_kernel(entry->second, handle, entry->first.second.c_str());
  return entry->second;
}

Kernel& Modules::kernel(Handle handle, int code) {
  const auto found = kernels_.find(handle);
  require(found != kernels_.end() && found->second->module->is_loaded, code);
  return *found->second;
}

void Modules::add_variable(Word host_address, Variable& variable) {
  variables_[host_address] = {modules_.at(variable.module->handle), &variable};
}

Variable* Modules::variable(Word host_address) {
  const auto found = variables_.find(host_address);
  return found != variables_.end() && found->second.first->is_loaded ? found->second.second
                                                                     : nullptr;
}

}  // namespace cudashim::simulator
