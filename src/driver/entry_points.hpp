// cuGetProcAddress without a driver: it hands out the shim's own functions, as NVIDIA's driver
// hands out its own on a machine with no device.
#pragma once

#include <cstdint>

#include "bind/library.hpp"

namespace cudashim {

// The arguments of cuGetProcAddress_v2. The first cuGetProcAddress has no `status`.
struct EntryPointQuery {
  Word name;  // Without _v2 or _ptsz.
  Word result;
  Word version;
  Word flags;
  Word status;
};

// `first_versions` has, for each function, the CUDA version from which it is handed out, or 0 for
// never. `newest_version` is that of the driver whose functions the shim has.
// Both return a CUresult.
int get_entry_point(const Library& library, const std::uint16_t* first_versions, int newest_version,
                    const EntryPointQuery& query);
int get_entry_point_with_status(const Library& library, const std::uint16_t* first_versions,
                                int newest_version, const EntryPointQuery& query);

}  // namespace cudashim
