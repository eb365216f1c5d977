// Stream-ordered allocation. Each card has its default pool, which keeps nothing in reserve.
#pragma once

#include "model/memory.hpp"

namespace cudashim::simulator {

class Pools {
 public:
  struct Pool {
    Card* card;
    std::map<int, std::uint64_t> attributes = {};
  };

  Handle of(Card& card);
  Pool& pool(Handle handle) { return pools_.at(handle, CUDA_ERROR_INVALID_VALUE); }
  Word allocate(Context& context, Handle pool, std::size_t size, Handle stream);
  static void free(Context& context, Word address, Handle stream);
  void set_attribute(Handle pool, int attribute, const void* value);
  void get_attribute(Handle pool, int attribute, void* value);

 private:
  Handles<Pool> pools_;
  std::map<Card*, Handle> defaults_;
};

}  // namespace cudashim::simulator
