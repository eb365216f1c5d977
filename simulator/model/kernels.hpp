// Kernels and variables of modules, and launches, which are checked and then skipped.
#pragma once

#include <deque>
#include <optional>

#include "model/modules.hpp"
#include "model/streams.hpp"

namespace cudashim::simulator {

struct Dimensions {
  unsigned x, y, z;
};

struct Shape {
  Dimensions grid;
  Dimensions block;
  std::size_t shared_memory;
};

// The runtime's modules are read at their first use, as a large program registers thousands.
class LazyModule {
 public:
  explicit LazyModule(const void* data) : data_(data) {}
  const Module& get() { return module_ ? *module_ : module_.emplace(data_); }

  bool is_loaded = true;

 private:
  const void* data_;
  std::optional<Module> module_;
};

// Never freed, since graphs and reports refer to it.
struct Kernel {
  std::shared_ptr<LazyModule> module;
  const char* symbol;  // Valid while the module is loaded.
  const std::string* cached_name = nullptr;
  std::uint64_t* launch_count = nullptr;
  const Card* checked_for = nullptr;              // The last card that was seen to have an image.
  std::map<const Card*, int> shared_limits = {};  // As far as the program has raised them.

  const std::string& name();
  const device_code::Image& image_for(const Card& card);
  [[nodiscard]] int shared_limit(const Card& card) const;
  void set_attribute(const Card& card, int attribute, int value);
  int attribute(const Card& card, int attribute);
};

struct Variable {
  std::shared_ptr<LazyModule> module;
  std::string name;
  std::size_t size;
  bool is_constant;
  std::map<Handle, Word> addresses = {};  // By context.
};

class Kernels {
 public:
  Handles<std::shared_ptr<LazyModule>>& modules() { return modules_; }
  void unload(Handle module);

  // For the runtime, `handle` is the address of the kernel's function in the host's code.
  void add_kernel(Handle handle, Handle module, const char* symbol);
  Handle kernel_named(Handle module, const char* symbol);
  Kernel& kernel(Handle handle, int code = CUDA_ERROR_INVALID_HANDLE);

  void add_variable(Word host_address, Handle module, const char* name, std::size_t size,
                    bool is_constant);
  void* add_managed_variable(const char* name, std::size_t size);
  // Null if there is none at this address of the host's.
  Variable* variable(Word host_address);
  static Word address_of(Variable& variable, Context& context);

 private:
  Handles<std::shared_ptr<LazyModule>> modules_;
  std::deque<Kernel> all_kernels_;
  std::unordered_map<Handle, Kernel*> kernels_;
  std::map<std::pair<Handle, std::string>, Handle> by_name_;
  std::unordered_map<Word, Variable> variables_;
  std::deque<std::vector<std::max_align_t>> managed_variables_;
};

// `bad_shape` is the code for a grid or a block beyond the card's limits.
void launch(Context& context, Kernel& kernel, const Shape& shape, Handle stream, int bad_shape);
// For a library's function, which has kernels of its own.
void launch_library_work(Context& context, const char* function, Handle stream);

// By the card's limits on threads and shared memory. A kernel's registers are not known.
int blocks_per_multiprocessor(const Card& card, int block_size, std::size_t shared_memory);

}  // namespace cudashim::simulator
