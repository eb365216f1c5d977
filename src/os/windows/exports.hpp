// Looking inside a library that is open.
#pragma once

#include "support/strings.hpp"

namespace cudashim::os {

class Exports {
 public:
  explicit Exports(void* handle);

  // Null if it has no function of that name, or if that name leads back into a shim.
  [[nodiscard]] void* find(Text name) const;

  // A DLL reaches its own variables directly, so there is no reference to change.
  [[nodiscard]] static void** reference_to(View /*name*/) { return nullptr; }
  static bool redirect(void** /*reference*/, void* /*address*/) { return false; }

 private:
  void* handle_;
  View image_;  // Empty if it is a shim itself.
};

}  // namespace cudashim::os
