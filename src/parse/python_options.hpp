// The options that tell Python where not to import from.
#pragma once

#include "support/strings.hpp"

namespace cudashim::parse {

struct PythonOptions {
  bool ignores_environment = false;  // -E or -I
  bool no_user_site = false;         // -s or -I
  bool no_site = false;              // -S
};

// `arguments` are a Python's command line, each ending in a NUL.
PythonOptions python_options(View arguments);

}  // namespace cudashim::parse
