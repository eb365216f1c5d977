// What a search is asked to do.
#pragma once

#include <cstdint>

#include "search/target.hpp"

namespace cudashim {

enum class Goal : std::uint8_t {
  load,            // The first candidate that loads wins.
  find,            // The first usable one wins. Nothing is loaded, and no other major is sought.
  survey,          // Nothing is loaded, but every step runs, to show what lost.
  already_loaded,  // As find, among the modules in the process alone.
};

struct Request {
  const Target& target;
  const Goal goal;
  const char* const import_path = nullptr;  // Python's sys.path if known, for a StringList.
  const List<Text> added_folders = {};      // Given through the C API.
  // When another library needs this one: that library's folders, and how many are waiting.
  const List<Text> installation = {};
  const int depth = 0;
  void* const opener = nullptr;  // The handle of a library that is about to open this one by name.
};

}  // namespace cudashim
