// Looking inside a library that is open.
#pragma once

#include <cstdint>

#include "os/linux/parse/elf.hpp"

namespace cudashim::os {

class Exports {
 public:
  explicit Exports(void* handle);

  // Null if it has none of that name, or if that name leads back into a shim.
  [[nodiscard]] void* find(Text name) const;

  // The word through which its own code reaches the variable `name`, or null; and changing it.
  [[nodiscard]] void** reference_to(View name) const;
  bool redirect(void** reference, void* address) const;

 private:
  void* handle_;
  std::uintptr_t base_ = 0;
  parse::Elf image_;
  bool may_inherit_ = true;  // Whether a dependency could have a function that it lacks.
};

}  // namespace cudashim::os
