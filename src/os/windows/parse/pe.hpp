// What the search needs to know of an x86-64 DLL, in a file or as the loader mapped it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "parse/fault.hpp"
#include "support/strings.hpp"

namespace cudashim::parse {

class Pe {
 public:
  enum class Layout : std::uint8_t { file, loaded };

  // Any bytes are safe to give. With a fault, every question has an empty answer.
  Pe(View bytes, Layout layout);

  [[nodiscard]] Fault fault() const { return fault_; }

  // The name that it was linked under. The loader pays it no heed.
  [[nodiscard]] View own_name() const;

  // The DLLs that it imports from. Empty past the last.
  [[nodiscard]] View import(std::size_t index) const;

  // The contents of the section of this name, if there is one.
  [[nodiscard]] std::optional<View> section(View name) const;

 private:
  Fault check();
  [[nodiscard]] View bytes_at(std::uint32_t address) const;
  [[nodiscard]] View name_in(std::size_t directory, std::size_t offset) const;

  View bytes_, directories_, sections_;
  Layout layout_;
  Fault fault_ = Fault::none;
};

}  // namespace cudashim::parse
