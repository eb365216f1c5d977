// A library's description, as far as the search needs it. Generated from stubs/.
#pragma once

#include <cstdint>

#include "os/loader.hpp"
#include "support/string_list.hpp"

namespace cudashim {

constexpr char kDriverName[] = "cuda";

struct Target {
  const char* library = "";  // The name that covers all its generations.
  const char* name = "";     // This generation's own name. Usually the same.
  const char* whole = "";    // The library that it is a part of, whose variables it obeys.
  const char* soname = "";
  const char* private_soname = "";
  StringList aliases;              // Its file's names in other releases. One may end in *.
  StringList other_sonames;        // Those of its other generations.
  StringList wheel_folders;        // Under site-packages. Those of our own CUDA major come first.
  StringList root_folders;         // Under the root of an installation.
  StringList standard_places;      // Patterns of roots, or for the driver of folders.
  StringList sibling_roots;        // Beside the `cuda` part of a split installation.
  StringList variables;            // Environment variables that name a root.
  StringList plugins;              // Files beside it that it opens by name. One may end in *.
  StringList required_plugins;     // Those without which it aborts. In "a|b", either will do.
  StringList opens;                // Companions that it may open by name, with no run path to them.
  const char* consequence = "";    // What follows from its absence, for the explanation.
  const char* cure = "";           // What to do about that,
  const char* cure_with_pip = "";  // and what in a program that finds wheels.
  os::StubMarks stub;
  // Itself, the libraries that it needs, and those that need it. Ends with a null.
  const Target* const* family = nullptr;
  std::uint8_t cuda_major = 0;
  bool is_driver = false;      // Installed with the driver, not with the toolkit.
  bool uses_driver = false;    // It opens the driver by name. The family then has the driver.
  bool is_optional = false;    // Programs work as well without it.
  bool shares_soname = false;  // With another CUDA major.
  bool shares_major = false;   // With another generation.
};

}  // namespace cudashim
