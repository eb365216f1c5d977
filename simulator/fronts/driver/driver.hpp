// The driver's front.
#pragma once

#include "fronts/front.hpp"
#include "model/copies.hpp"

namespace cudashim::simulator::cuda {

inline Context& context() { return the<Devices>().current(); }

// For a function that needs cuInit, and no context.
template <typename Part>
Part& started() {
  the<Devices>().require_started();
  return the<Part>();
}

}  // namespace cudashim::simulator::cuda
