// What the search needs to know of a 64-bit ELF library, in a file or as the loader mapped it.
#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>

#include "parse/fault.hpp"
#include "support/strings.hpp"

namespace cudashim::parse {

class Elf {
 public:
  // Any bytes are safe to give. With a fault, every question has an empty answer.
  Elf(View file, std::uint16_t machine);
  Elf(std::uintptr_t base, const Elf64_Phdr* headers, std::size_t count);

  [[nodiscard]] Fault fault() const { return fault_; }

  // The string of the next dynamic entry with this tag, from `position` (0 at first) on.
  View next_string(Elf64_Sxword tag, std::size_t& position) const;
  [[nodiscard]] View string(Elf64_Sxword tag) const;
  [[nodiscard]] std::optional<std::uint64_t> value(Elf64_Sxword tag) const;

  // Whether this is among the names of its symbols, those that it imports included.
  [[nodiscard]] bool has_name(Text name) const;

  // The contents of a note of this owner, after `skipped` others of the same owner.
  [[nodiscard]] std::optional<View> note(View owner, std::size_t skipped = 0) const;

  // The address, before relocation, of a symbol that the library itself exports, or 0.
  [[nodiscard]] std::uint64_t function(View name, unsigned type = STT_FUNC) const;

  // The address, before relocation, of the word through which it reaches a variable, or 0.
  [[nodiscard]] std::uint64_t reference_to(View name, std::uint32_t relocation) const;

  // Whether the loader makes this address read-only once it has relocated the library.
  [[nodiscard]] bool is_sealed(std::uint64_t address, std::uint64_t page_size) const;

  // Whether this address lies in a segment that is never writable.
  [[nodiscard]] bool is_constant(std::uint64_t address) const;

  // How much address space it takes when it is loaded.
  [[nodiscard]] std::uint64_t memory_size() const;

  // From an address before relocation to the end of its segment.
  [[nodiscard]] View bytes_at(std::uint64_t address) const;

  // The contents of the `index`th segment if it is loaded and read-only.
  [[nodiscard]] View constant_segment(std::size_t index) const;
  [[nodiscard]] std::size_t segment_count() const { return headers_.size() / sizeof(Elf64_Phdr); }

 private:
  Fault check_file(std::uint16_t machine);
  void read_dynamic();
  [[nodiscard]] Elf64_Phdr segment(std::size_t index) const;
  [[nodiscard]] View contents(const Elf64_Phdr& segment) const;
  [[nodiscard]] View table(Elf64_Sxword tag) const;
  [[nodiscard]] bool is_named(const Elf64_Sym& symbol, View name) const;
  [[nodiscard]] std::uint64_t exported(std::size_t index, View name, unsigned type) const;

  View file_;  // Empty for a loaded library.
  std::uintptr_t base_ = 0;
  View headers_, dynamic_, strings_, symbols_, versions_, gnu_hash_, sysv_hash_;
  Fault fault_ = Fault::none;
};

}  // namespace cudashim::parse
