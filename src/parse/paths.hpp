// What a path says about the library in it, on any system.
#pragma once

#include "support/strings.hpp"

namespace cudashim::parse {

// `rest` less the hashes at its start that auditwheel and delvewheel add, such as -1a2b3c4d.
View without_hashes(View rest);

// The CUDA major that a path names (cuda-12.4, cu13, cuda/12.4, math_libs/12.4), or 0.
int cuda_major_of(View path);

// The innermost site-packages or dist-packages folder above `path`, or nothing.
View site_packages_of(View path);

}  // namespace cudashim::parse
