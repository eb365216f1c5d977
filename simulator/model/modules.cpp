#include "model/modules.hpp"

#include <elf.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <tuple>

namespace cudashim::simulator {

namespace {

using device_code::Image;

constexpr const char* kWrapperMark = "\xb1\x43\x62\x46";
constexpr const char* kFatbinMark = "\x50\xed\x55\xba";

struct Wrapper {
  std::uint32_t magic;
  std::uint32_t version;
  const char* fatbin;
  const char* const* parts;  // In version 2. It ends with a null.
};

template <typename Value>
Value value_at(const void* address) {
  Value value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

Image image_of(Image::Kind kind, unsigned architecture) {
  Image image = {};
  image.kind = kind;
  image.architecture = architecture;
  return image;
}

Image image_of_cubin(const void* data) {
  const auto header = value_at<Elf64_Ehdr>(data);
  const bool is_old = header.e_ident[EI_ABIVERSION] < 8;
  return image_of(Image::Kind::cubin, header.e_flags >> (is_old ? 0 : 8) & 0xff);
}

Image image_of_ptx(const char* text) {
  Image image = image_of(Image::Kind::ptx, 0);
  const char* version = std::strstr(text, ".version");
  const char* target = std::strstr(text, ".target");
  require(version != nullptr && target != nullptr, CUDA_ERROR_INVALID_IMAGE);
  require(std::sscanf(version, ".version %hu.%hu", &image.major, &image.minor) == 2 &&
              std::sscanf(target, ".target sm_%u%c", &image.architecture, &image.suffix) == 2,
          CUDA_ERROR_INVALID_PTX);
  if (image.suffix != 'a' && image.suffix != 'f') image.suffix = '\0';
  return image;
}

bool fits(const Image& image, int architecture) {
  const auto built_for = static_cast<int>(image.architecture);
  const auto is_integrated = [](int each) {
    return std::ranges::count(the<Settings>().integrated, each);
  };
  if (image.kind != Image::Kind::cubin && image.kind != Image::Kind::ptx) return false;
  if (architecture == built_for) return true;
  if (image.suffix == 'a' || architecture < built_for) return false;
  if (image.kind == Image::Kind::ptx && image.suffix != 'f') return true;
  return architecture / 10 == built_for / 10 && is_integrated(architecture) == 0 &&
         is_integrated(built_for) == 0;
}

}  // namespace

Module::Module(const void* data) {
  require(data != nullptr);
  const auto* bytes = static_cast<const char*>(data);
  if (std::strncmp(bytes, kWrapperMark, 4) == 0) {
    const auto wrapper = value_at<Wrapper>(data);
    read_fatbin(wrapper.fatbin);
    for (const auto* part = wrapper.parts;
         wrapper.version == 2 && part != nullptr && *part != nullptr; ++part) {
      parts_.emplace_back(*part);
    }
  } else if (std::strncmp(bytes, kFatbinMark, 4) == 0) {
    read_fatbin(bytes);
  } else {
    images_.push_back(std::strncmp(bytes, ELFMAG, SELFMAG) == 0 ? image_of_cubin(data)
                                                                : image_of_ptx(bytes));
  }
}

bool Module::is_whole(const std::string& contents) {
  if (contents.starts_with(kFatbinMark)) return device_code::Fatbin(contents).fault() == nullptr;
  if (contents.starts_with(ELFMAG)) return contents.size() >= sizeof(Elf64_Ehdr);
  return !contents.starts_with(kWrapperMark);
}

// The caller gives no size, so the header's own has to be trusted.
void Module::read_fatbin(const char* bytes) {
  const std::size_t size = value_at<std::uint16_t>(bytes + 6) + value_at<std::uint64_t>(bytes + 8);
  device_code::Fatbin fatbin({bytes, size});
  while (const auto image = fatbin.next()) images_.push_back(*image);
  require(fatbin.fault() == nullptr, CUDA_ERROR_INVALID_IMAGE);
}

const Image& Module::image_for(const Card& card, const std::string& user) const {
  const Image* image = best_image(card.architecture());
  if (image == nullptr && !parts_.empty()) {
    for (const Module& part : parts_) part.image_for(card, user);
    return parts_.front().image_for(card, user);
  }
  if (image == nullptr) {
    fail_saying(CUDA_ERROR_NO_BINARY_FOR_GPU,
                "no kernel image for sm_" + std::to_string(card.architecture()) + " (" +
                    card.facts.name + "): " + user + " was built for " + built_for() + ".");
  }
  if (image->kind == Image::Kind::ptx &&
      10 * image->major + image->minor > the<Settings>().newest_ptx) {
    fail_saying(CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                user + " has only PTX " + std::to_string(image->major) + "." +
                    std::to_string(image->minor) + " for this card, which is too new for driver " +
                    std::to_string(the<Settings>().driver_branch) + ".");
  }
  return *image;
}

const Image* Module::best_image(int architecture) const {
  const auto rank = [](const Image& image) {
    return std::tuple(image.kind == Image::Kind::cubin, image.architecture);
  };
  const Image* best = nullptr;
  for (const Image& image : images_) {
    if (fits(image, architecture) && (best == nullptr || rank(image) > rank(*best))) best = &image;
  }
  return best;
}

std::string Module::built_for() const {
  std::string text;
  for (const Image& image : images_) {
    const bool is_cubin = image.kind == Image::Kind::cubin;
    text += text.empty() ? "" : ", ";
    text += is_cubin ? "sm_" : image.kind == Image::Kind::ptx ? "compute_" : "lto_";
    text += std::to_string(image.architecture);
    if (image.suffix != '\0') text += image.suffix;
  }
  return text.empty() ? "no GPU" : text;
}

}  // namespace cudashim::simulator
