// A library's description, as far as the search needs it. Generated from stubs/*/description.toml.
#pragma once

#include <cstdint>

#include "os/loader.hpp"

namespace cudashim {

// Lists are separated by spaces.
struct Target {
  const char* name;
  const char* soname;
  const char* aliases;  // Its file's names in other releases of this major. One may end in *.
  const char* private_soname;
  const char* other_sonames;     // Those of other CUDA majors.
  const char* wheel_folders;     // Under site-packages, ours first.
  const char* plugins;           // Files beside it that it opens by name. One may end in *.
  const char* required_plugins;  // Those without which it aborts.
  const char* opens;             // Companions that it may open by name, with no run path to them.
  const char* consequence;       // Of its absence.
  const char* cure;              // What to do when it is absent.
  os::StubMarks stub;
  // The libraries that it needs and that need it, and itself. Ends with a null.
  const Target* const* family;
  std::uint8_t cuda_major;
  bool is_driver;      // Installed with the driver, not with the toolkit.
  bool shares_soname;  // With another CUDA major.
};

}  // namespace cudashim
