// Taking a library's file name apart, in this system's way.
#pragma once

#include "support/arena.hpp"

namespace cudashim::os {

// "libcudart" of "libcudart.so.13"; "cudart64" of "cudart64_13.dll".
View stem_of(View soname);

// What the names of all its versions start with.
Text versions_prefix(Arena& arena, View soname);

// Whether `name` is `soname`, perhaps with the hash that auditwheel or delvewheel adds:
// libcudart-1a2b3c4d.so.12, also with the longer version of the file that was copied.
bool is_same_library(View name, View soname);

}  // namespace cudashim::os
