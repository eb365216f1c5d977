#include "os/windows/parse/pe.hpp"

namespace cudashim::parse {
namespace {

struct FileHeader {
  char signature[4];
  std::uint16_t machine, section_count;
  std::uint32_t unused[3];
  std::uint16_t optional_size, flags;
};

struct Section {
  char name[8];
  std::uint32_t size, address, file_size, file_offset, unused[4];
};

constexpr std::size_t kHeaderOffsetAt = 0x3c;
constexpr std::uint16_t kAmd64 = 0x8664, kIsDll = 0x2000, kPe32Plus = 0x20b;
constexpr std::size_t kDirectoryCountAt = 108, kDirectorySize = 8;  // In the optional header.
constexpr std::size_t kExports = 0, kImports = 1;
constexpr std::size_t kImportSize = 20, kNameAt = 12;  // Both tables keep a name there.

// Bounds on the work that a hostile file can ask for. Real libraries are far below them.
constexpr std::size_t kMostPeSections = 256, kMostImports = 1024, kLongestName = 260;

}  // namespace

Pe::Pe(View bytes, Layout layout) : bytes_(bytes), layout_(layout) {
  fault_ = check();
  if (fault_ != Fault::none) directories_ = sections_ = {};
}

Fault Pe::check() {
  if (!starts_with(bytes_, "MZ")) return Fault::not_a_library;
  const auto offset = read_at<std::uint32_t>(bytes_, kHeaderOffsetAt);
  if (!offset) return Fault::truncated;
  const auto header = read_at<FileHeader>(bytes_, *offset);
  if (!header) return Fault::truncated;
  if (!equals({header->signature, 4}, {"PE\0\0", 4})) return Fault::not_a_library;
  if (header->machine != kAmd64) return Fault::other_cpu;

  const View rest = slice(bytes_, *offset + sizeof(FileHeader));
  sections_ = slice(rest, header->optional_size, header->section_count * sizeof(Section));
  if (sections_.size() != header->section_count * sizeof(Section)) return Fault::truncated;
  const View optional = slice(rest, 0, header->optional_size);
  if (read_at<std::uint16_t>(optional, 0) != kPe32Plus || header->section_count > kMostPeSections) {
    return Fault::not_a_library;
  }
  const std::size_t count = read_at<std::uint32_t>(optional, kDirectoryCountAt).value_or(0);
  directories_ = slice(optional, kDirectoryCountAt + 4, count * kDirectorySize);
  if (layout_ == Layout::loaded) return Fault::none;

  for (std::size_t at = 0; const auto part = read_at<Section>(sections_, at); at += sizeof *part) {
    if (slice(bytes_, part->file_offset, part->file_size).size() != part->file_size) {
      return Fault::truncated;
    }
  }
  return (header->flags & kIsDll) != 0 ? Fault::none : Fault::not_a_library;
}

View Pe::bytes_at(std::uint32_t address) const {
  for (std::size_t at = 0; const auto part = read_at<Section>(sections_, at); at += sizeof *part) {
    const View contents = layout_ == Layout::file
                              ? slice(bytes_, part->file_offset, part->file_size)
                              : slice(bytes_, part->address, part->size);
    if (address >= part->address && address - part->address < contents.size()) {
      return slice(contents, address - part->address);
    }
  }
  return {};
}

View Pe::name_in(std::size_t directory, std::size_t offset) const {
  const auto table = read_at<std::uint32_t>(directories_, directory * kDirectorySize);
  const auto name = read_at<std::uint32_t>(bytes_at(table.value_or(0)), offset + kNameAt);
  return terminated(slice(bytes_at(name.value_or(0)), 0, kLongestName));
}

View Pe::own_name() const { return name_in(kExports, 0); }

View Pe::import(std::size_t index) const {
  return index < kMostImports ? name_in(kImports, index * kImportSize) : View();
}

std::optional<View> Pe::section(View name) const {
  for (std::size_t at = 0; const auto part = read_at<Section>(sections_, at); at += sizeof *part) {
    View own(part->name, sizeof part->name);
    if (equals(take_until(own, {"\0", 1}), name)) return bytes_at(part->address);
  }
  return std::nullopt;
}

}  // namespace cudashim::parse
