#include "device_code/fatbin.hpp"

namespace cudashim::device_code {
namespace {

struct FileHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_size;
  std::uint64_t body_size;
};

struct ImageHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_size;
  std::uint64_t padded_size;
  std::uint32_t compressed_size;
  std::uint32_t options_offset;
  std::uint16_t minor;
  std::uint16_t major;
  std::uint32_t architecture;
  std::uint32_t name_offset;
  std::uint32_t name_size;
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t unpacked_size;
};

constexpr std::uint64_t kLz4Flag = 1 << 13;
constexpr std::uint64_t kZstdFlag = 1 << 15;
constexpr std::uint64_t kOneArchitectureFlag = 1 << 20;
constexpr std::uint64_t kFamilyFlag = 1 << 21;
constexpr std::uint32_t kOldestArchitecture = 10;
constexpr std::uint32_t kNewestArchitecture = 999;

Image::Compression compression_of(const ImageHeader& header) {
  if ((header.flags & kZstdFlag) != 0) return Image::Compression::zstd;
  if ((header.flags & kLz4Flag) != 0) return Image::Compression::lz4;
  return header.compressed_size == 0 ? Image::Compression::none : Image::Compression::other;
}

char suffix_of(const ImageHeader& header) {
  if ((header.flags & kOneArchitectureFlag) != 0) return 'a';
  return (header.flags & kFamilyFlag) != 0 ? 'f' : '\0';
}

}  // namespace

Fatbin::Fatbin(View bytes) {
  const auto header = read_at<FileHeader>(bytes, 0);
  if (!header || header->magic != kFatbinMagic) {
    fail("it does not begin as a fat binary does");
  } else if (header->version != 1 || header->header_size < sizeof(FileHeader)) {
    fail("its format is of an unknown version");
  } else if (header->header_size > bytes.size() ||
             header->body_size > bytes.size() - header->header_size) {
    fail("it is cut short");
  } else {
    bytes_ = slice(bytes, 0, header->header_size + header->body_size);
    position_ = header->header_size;
  }
}

std::optional<Image> Fatbin::next() {
  if (fault_ != nullptr || position_ == bytes_.size()) return std::nullopt;
  const std::size_t left = bytes_.size() - position_;
  const auto header = read_at<ImageHeader>(bytes_, position_);
  if (!header || header->header_size < sizeof(ImageHeader) || header->header_size > left) {
    return fail("an image's header is damaged");
  }
  if (header->padded_size > left - header->header_size ||
      header->compressed_size > header->padded_size) {
    return fail("an image reaches past its end");
  }
  if (header->architecture < kOldestArchitecture || header->architecture > kNewestArchitecture) {
    return fail("an image is for no architecture");
  }
  const Image::Compression compression = compression_of(*header);
  const bool is_plain = compression == Image::Compression::none;
  const Image image = {
      .kind = static_cast<Image::Kind>(header->kind),
      .compression = compression,
      .suffix = suffix_of(*header),
      .architecture = header->architecture,
      .major = header->major,
      .minor = header->minor,
      .offset = position_ + header->header_size,
      .size = is_plain ? header->padded_size : header->compressed_size,
      .unpacked_size = is_plain ? header->padded_size : header->unpacked_size,
  };
  position_ = image.offset + header->padded_size;
  return image;
}

std::nullopt_t Fatbin::fail(const char* fault) {
  fault_ = fault;
  return std::nullopt;
}

}  // namespace cudashim::device_code
