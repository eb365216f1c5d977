// Constant arrays of strings. The strings lie one after another, each with its NUL, and an empty
// one ends the list. An array of pointers would cost a relocation for each string at every start.
#pragma once

#include <cstddef>

#include "support/strings.hpp"

namespace cudashim {

class StringList {
 public:
  struct End {};
  struct Iterator {
    const char* string;

    Text operator*() const { return string; }
    void operator++() { string += std::strlen(string) + 1; }
    bool operator!=(End /*end*/) const { return *string != '\0'; }
  };

  constexpr StringList() = default;
  constexpr explicit StringList(const char* packed) : packed_(packed) {}

  [[nodiscard]] Iterator begin() const { return {packed_}; }
  [[nodiscard]] static End end() { return {}; }
  [[nodiscard]] bool empty() const { return *packed_ == '\0'; }

 private:
  const char* packed_ = "";
};

// Holds the strings of a list: constexpr auto kColours = string_array("red", "green");
template <std::size_t Size>
struct StringArray {
  char packed[Size] = {};

  constexpr operator StringList() const { return StringList(packed); }
  [[nodiscard]] StringList::Iterator begin() const { return {packed}; }
  [[nodiscard]] static StringList::End end() { return {}; }
};

template <std::size_t... Sizes>
constexpr auto string_array(const char (&... strings)[Sizes]) {
  StringArray<(Sizes + ... + 1)> array;
  char* next = array.packed;
  [[maybe_unused]] const auto append = [&next](const char* string) {
    do {
      *next++ = *string;
    } while (*string++ != '\0');
  };
  (append(strings), ...);
  return array;
}

}  // namespace cudashim
