// Modules of device code, and whether a card can load them. `inspect` has the same rules.
#pragma once

#include <string>
#include <vector>

#include "device_code/fatbin.hpp"
#include "model/devices.hpp"

namespace cudashim::simulator {

class Module {
 public:
  // From a fat binary, nvcc's wrapper of one, a cubin, or the text of PTX.
  explicit Module(const void* data);

  // Whether the constructor would stay inside these contents of a file.
  static bool is_whole(const std::string& contents);

  // The image that the driver would take. `user` is named if there is none.
  const device_code::Image& image_for(const Card& card, const std::string& user) const;

 private:
  void read_fatbin(const char* bytes);
  [[nodiscard]] const device_code::Image* best_image(int architecture) const;
  [[nodiscard]] std::string built_for() const;

  std::vector<device_code::Image> images_;
  std::vector<Module> parts_;  // With -rdc. If no image fits, the driver links these again.
};

}  // namespace cudashim::simulator
