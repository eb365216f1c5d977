#include "bind/absent.hpp"

#include "bind/outcome.hpp"

namespace cudashim::absent {
namespace {

const char* find_name(const Errors& errors, Word code) {
  for (std::size_t i = 0; i < errors.codes.size(); ++i) {
    if (errors.codes[i] == static_cast<std::int32_t>(code)) return nth_string(errors.names, i);
  }
  return nullptr;
}

}  // namespace

bool is_known(const Errors& errors, Word code) { return find_name(errors, code) != nullptr; }

const char* error_name(const Errors& errors, Word code) {
  const char* name = find_name(errors, code);
  return name != nullptr ? name : errors.unknown_name;
}

const char* error_string(const Library& library, const Errors& errors, Word code) {
  for (const std::int32_t ours : errors.ours) {
    if (ours == static_cast<std::int32_t>(code) && library.state.found == nullptr)
      return explanation(library);
  }
  return error_name(errors, code);
}

}  // namespace cudashim::absent
