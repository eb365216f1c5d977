// What must hold of each parser for any bytes. The fuzzers and the seeded tests both call these.
#pragma once

#include <cstdlib>
#include <string>

#include "cpu.hpp"
#include "device_code/fatbin.hpp"
#include "os/linux/parse/elf.hpp"
#include "os/linux/parse/loader_cache.hpp"
#include "os/linux/parse/maps.hpp"
#include "os/sonames.hpp"
#include "os/windows/parse/pe.hpp"
#include "os/windows/parse/unicode.hpp"
#include "parse/paths.hpp"
#include "parse/values.hpp"
#include "support/arena.hpp"

namespace cudashim::properties {

inline bool is_inside(View part, View whole) {
  return part.empty() ||
         (part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size());
}

inline bool maps(View bytes) {
  const auto found = parse::mapping(bytes);
  return !found || is_inside(found->path, bytes);
}

inline bool loader_cache(View bytes) {
  const parse::LoaderCache cache(bytes);
  View name;
  for (std::size_t position = 0, count = 0; count <= bytes.size(); ++count) {
    const View path = cache.next("lib", position, name);
    if (path.empty()) return true;
    if (!is_inside(path, bytes) || !is_inside(name, bytes) || contains(path, View("\0", 1))) break;
  }
  return false;
}

inline bool elf(View bytes) {
  const parse::Elf image(bytes, cpu::kElfMachine);
  bool holds =
      is_inside(image.string(DT_SONAME), bytes) && is_inside(image.string(DT_RUNPATH), bytes);
  for (std::size_t position = 0; holds;) {
    const View needed = image.next_string(DT_NEEDED, position);
    if (needed.empty()) break;
    holds = is_inside(needed, bytes);
  }
  for (std::size_t i = 0; i < image.segment_count(); ++i) {
    holds = holds && is_inside(image.constant_segment(i), bytes);
  }
  const View code = image.bytes_at(image.function("cudaFree"));
  const bool says_anything =
      image.note("cudashim").has_value() || cpu::only_returns(code, 34) || !code.empty() ||
      image.reference_to("stdin", cpu::kVariableRelocation) != 0 || image.is_sealed(0x1000, 0x1000);
  const bool is_whole =
      image.fault() == parse::Fault::none || image.fault() == parse::Fault::program;
  return holds && is_inside(code, bytes) && (is_whole || !says_anything);
}

inline bool pe(View bytes) {
  for (const auto layout : {parse::Pe::Layout::file, parse::Pe::Layout::loaded}) {
    const parse::Pe image(bytes, layout);
    for (std::size_t index = 0; !image.import(index).empty(); ++index) {
      if (!is_inside(image.import(index), bytes)) return false;
    }
    const bool says_anything = !image.own_name().empty() || !image.import(0).empty() ||
                               image.section("cudashim").has_value();
    if (!is_inside(image.own_name(), bytes)) return false;
    if (image.fault() != parse::Fault::none && says_anything) return false;
  }
  return true;
}

// Its images lie inside it, one after the other, and nothing follows a fault.
inline bool fatbin(View bytes) {
  device_code::Fatbin reader(bytes);
  std::uint64_t end = 0;
  while (const auto image = reader.next()) {
    if (reader.fault() != nullptr || image->offset <= end || image->offset > bytes.size() ||
        image->size > bytes.size() - image->offset) {
      return false;
    }
    end = image->offset + image->size;
  }
  return !reader.next();
}

// Any file name survives the way to UTF-8 and back, and no other bytes turn into a separator.
inline bool unicode(View bytes) {
  Arena arena;
  std::u16string name(bytes.size() / 2, 0);
  if (!name.empty()) std::memcpy(name.data(), bytes.data(), 2 * name.size());
  name = name.c_str();
  const char16_t* back = parse::to_utf16(arena, parse::to_utf8(arena, name));
  if (back == nullptr || name != back) return false;
  const char16_t* wide = parse::to_utf16(arena, bytes);
  return wide == nullptr || contains(bytes, "\\") ||
         std::u16string_view(wide).find(u'\\') == View::npos;
}

inline bool path_list(View bytes) {
  Arena arena;
  for (const char c : arena.printable(bytes)) {
    if (static_cast<unsigned char>(c) < 0x20 || c == 0x7f) return false;
  }
  for (View rest = bytes, previous; !rest.empty();) {
    const View entry = parse::next_entry(rest, ":;\n");
    if (entry.empty()) return rest.empty();
    if (!is_inside(entry, bytes) || entry.find_first_of(":;\n") != View::npos) return false;
    if (parse::trimmed(entry) != entry || parse::without_trailing_slashes(entry).empty())
      return false;
    if (version_less(entry, previous) && version_less(previous, entry)) return false;
    if (!is_inside(parse::site_packages_of(entry), bytes) || parse::cuda_major_of(entry) > 19)
      return false;
    if (os::is_same_library(entry, "libcudart.so.13") && !contains(entry, ".so.13")) return false;
    previous = entry;
  }
  return is_inside(parse::kernel_module_version(bytes), bytes);
}

}  // namespace cudashim::properties
