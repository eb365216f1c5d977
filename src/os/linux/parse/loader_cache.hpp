// /etc/ld.so.cache in each of ldconfig's formats: old, new, and new behind old ("compat").
#pragma once

#include <cstddef>

#include "support/strings.hpp"

namespace cudashim::parse {

class LoaderCache {
 public:
  // Bytes that are no cache give an empty one.
  explicit LoaderCache(View bytes);

  // The path of the next entry whose name starts with `prefix`, in the cache's order, less
  // the builds for special CPUs. `position` starts at 0. Empty when there is no more.
  View next(View prefix, std::size_t& position, View& name) const;

 private:
  View entries_;
  View strings_;
  std::size_t entry_size_ = 1;
};

}  // namespace cudashim::parse
