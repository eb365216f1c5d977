#include "model/kernels.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>

#include "model/copies.hpp"
#include "model/tally.hpp"

namespace cudashim::simulator {

namespace {

// Without the types of its arguments, which can fill pages.
std::string plain_name(const char* symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      std::string_view(symbol).starts_with("_Z")
          ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
          : nullptr,
      std::free);
  if (demangled == nullptr) return symbol;
  std::string name;
  int depth = 0;
  for (const char c : std::string_view(demangled.get())) {
    depth += c == '<' || c == '(' ? 1 : 0;
    if (depth == 0) name += c;
    depth -= c == '>' || c == ')' ? 1 : 0;
  }
  for (std::size_t at = 0; (at = name.find("::::")) != std::string::npos;) name.erase(at, 2);
  if (name.starts_with("void ")) name.erase(0, name.find(' ') + 1);
  return name.substr(name.starts_with("::") ? 2 : 0);
}

bool is_within(const Dimensions& size, const Card& card, int attribute_for_x) {
  for (int attribute = attribute_for_x; const unsigned extent : {size.x, size.y, size.z}) {
    if (extent == 0 || extent > static_cast<unsigned>(card.attribute(attribute++))) return false;
  }
  return true;
}

void skip(Context& context, Handle stream, const std::string& name, std::uint64_t& count,
          const Shape& shape) {
  Card& card = *context.card;
  the<Streams>().submit(context, stream, [&card, &name, &count, shape] {
    ++count;
    the<Tally>().note_launch({&name, card.ordinal, shape});
    skip_work(card, name);
  });
}

}  // namespace

const std::string& Kernel::name() {
  if (cached_name == nullptr) {
    auto& [text, count] = *the<Tally>().kernels.try_emplace(plain_name(symbol)).first;
    cached_name = &text;
    launch_count = &count;
  }
  return *cached_name;
}

const device_code::Image& Kernel::image_for(const Card& card) {
  return module->get().image_for(card, name());
}

int Kernel::shared_limit(const Card& card) const {
  const auto raised = shared_limits.find(&card);
  return raised != shared_limits.end()
             ? raised->second
             : card.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
}

void Kernel::set_attribute(const Card& card, int attribute, int value) {
  image_for(card);
  require(attribute >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
          attribute < CU_FUNC_ATTRIBUTE_MAX);
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return;
  require(value >= 0 &&
          value <= card.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  shared_limits[&card] = value;
}

int Kernel::attribute(const Card& card, int attribute) {
  const device_code::Image& image = image_for(card);
  const auto built_for = static_cast<int>(image.architecture);
  require(attribute >= 0 && attribute < CU_FUNC_ATTRIBUTE_MAX);
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return card.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return 32;  // Programs divide by it.
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return built_for;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
      return image.kind == device_code::Image::Kind::ptx ? card.architecture() : built_for;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return shared_limit(card);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return -1;
    default: return 0;
  }
}

void Kernels::unload(Handle module) {
  modules_.at(module)->is_loaded = false;
  modules_.remove(module);
}

void Kernels::add_kernel(Handle handle, Handle module, const char* symbol) {
  kernels_[handle] = &all_kernels_.emplace_back(Kernel{modules_.at(module), symbol});
}

Handle Kernels::kernel_named(Handle module, const char* symbol) {
  require(symbol != nullptr);
  modules_.at(module);
  const auto [entry, is_new] = by_name_.try_emplace({module, symbol}, new_handle());
  if (is_new) add_kernel(entry->second, module, entry->first.second.c_str());
  return entry->second;
}

Kernel& Kernels::kernel(Handle handle, int code) {
  const auto found = kernels_.find(handle);
  require(found != kernels_.end() && found->second->module->is_loaded, code);
  return *found->second;
}

void Kernels::add_variable(Word host_address, Handle module, const char* name, std::size_t size,
                           bool is_constant) {
  variables_.insert_or_assign(host_address, Variable{modules_.at(module), name, size, is_constant});
}

void* Kernels::add_managed_variable(const char* name, std::size_t size) {
  say_once("the managed variable " + plain_name(name) +
           " is not guarded: it starts as zero, and skipped work does not change it.");
  return managed_variables_.emplace_back(size / sizeof(std::max_align_t) + 1).data();
}

Variable* Kernels::variable(Word host_address) {
  const auto found = variables_.find(host_address);
  return found != variables_.end() && found->second.module->is_loaded ? &found->second : nullptr;
}

Word Kernels::address_of(Variable& variable, Context& context) {
  variable.module->get().image_for(*context.card, variable.name);
  Word& address = variable.addresses[context.handle];
  if (the<Memory>().find(address) == nullptr) {  // At first, and after a reset.
    address =
        the<Memory>().allocate(context, std::max<std::size_t>(variable.size, 1), Kind::variable);
    Block& block = *the<Memory>().find(address)->block;
    static const std::string* const writer =
        new std::string("the first value of a device variable");
    block.contents.write(0, {.size = block.size, .epoch = block.card.epoch, .writer = writer});
    block.is_constant = variable.is_constant;
  }
  return address;
}

void launch(Context& context, Kernel& kernel, const Shape& shape, Handle stream, int bad_shape) {
  const Card& card = *context.card;
  if (kernel.checked_for != &card) kernel.image_for(card);
  kernel.checked_for = &card;
  const Dimensions& block = shape.block;
  require(is_within(shape.grid, card, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X) &&
              is_within(block, card, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X) &&
              block.x * block.y * block.z <=
                  static_cast<unsigned>(card.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)),
          bad_shape);
  require(shape.shared_memory <= static_cast<std::size_t>(kernel.shared_limit(card)));
  require(the<Streams>().stream(context, stream).context == context.handle,
          CUDA_ERROR_INVALID_HANDLE);
  skip(context, stream, kernel.name(), *kernel.launch_count, shape);
}

void launch_library_work(Context& context, const char* function, Handle stream) {
  auto& [name, count] = *the<Tally>().kernels.try_emplace(function).first;
  skip(context, stream, name, count, {});
}

int blocks_per_multiprocessor(const Card& card, int block_size, std::size_t shared_memory) {
  require(block_size > 0);
  if (block_size > card.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)) return 0;
  const std::size_t per_block =
      shared_memory + card.attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
  const std::size_t by_memory =
      card.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) /
      std::max<std::size_t>(per_block, 1);
  const int by_threads = card.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) /
                         ((block_size + 31) / 32 * 32);
  return std::min({card.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR), by_threads,
                   static_cast<int>(by_memory)});
}

}  // namespace cudashim::simulator
