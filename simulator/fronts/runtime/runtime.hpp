// The runtime's front, which is compiled once for each CUDA major. Its header defines CUDART.
#pragma once

#include "cudart.hpp"
#include "fronts/libraries.hpp"
#include "model/copies.hpp"

namespace cudashim::simulator::CUDART {

using namespace constants;

// Each starts the driver if need be.
Devices& started_devices();
Context& context();

[[noreturn]] inline void fail_with(int runtime_code) { throw Error{runtime_code, true}; }

}  // namespace cudashim::simulator::CUDART
