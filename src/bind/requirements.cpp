#include "bind/requirements.hpp"

#include "bind/outcome.hpp"
#include "exports.hpp"
#include "os/process.hpp"
#include "search/driver.hpp"
#include "search/explain.hpp"
#include "search/settings.hpp"

namespace cudashim {
namespace {

[[noreturn]] void stop_as_asked(View reason) {
  os::print(reason);
  os::print(" Stopping, as CUDASHIM_REQUIRE asks.\n");
  os::stop();
}

[[noreturn]] void stop_without_device(Arena& arena, const char* function, View answer) {
  stop_as_asked(arena.join("cudashim: there is no usable GPU: ", function, " gives ", answer,
                           ". `cudashim doctor` tells why."));
}

// Calls a function that the library may lack, as a mock does, with its one argument.
void require_success(Arena& arena, const os::Exports& exports, const char* name, void* argument) {
  const auto function = reinterpret_cast<unsigned (*)(void*)>(exports.find(name));
  const unsigned error = function != nullptr ? function(argument) : 0;
  if (error != 0) stop_without_device(arena, name, arena.join("error ", decimal(arena, error)));
}

void require_count(Arena& arena, const os::Exports& exports, const char* name) {
  int count = 1;
  require_success(arena, exports, name, &count);
  if (count == 0) stop_without_device(arena, name, "0 devices");
}

void require_device(Arena& arena, void* driver) {
  const os::Exports exports(driver);
  require_success(arena, exports, "cuInit", nullptr);
  require_count(arena, exports, "cuDeviceGetCount");
}

void prepare_driver(Arena& arena, const Target& driver, void* user, bool needs_device) {
  if (!needs_device && !is_named_as_required(arena, driver.library)) {
    if (user == nullptr || !os::Exports(user).may_open_libraries()) return;
    const SearchResult result = provide_driver(arena, driver, user);
    for (const Text& warning : result.warnings) log(arena, Level::warn, warning);
    return;
  }
  const SearchResult result = search(arena, {.target = driver, .goal = Goal::load, .opener = user});
  if (result.winner == nullptr) {
    stop_as_asked(arena.join("cudashim: ", explain(arena, driver, result)));
  }
  if (needs_device) require_device(arena, result.handle);
}

}  // namespace

void prepare_first_call(const Library& library, void* handle) {
  Arena arena;
  check_names_in_variables(arena, library.known_names);
  const Target& target = library.target;
  const bool needs_device = is_named_as_required(arena, kDeviceKeyword);
  const bool is_the_driver = equals(target.library, kDriverName);
  const bool is_the_runtime = library.runtime != nullptr;
  if (handle == nullptr &&
      (is_required(arena, target) || (needs_device && (is_the_driver || is_the_runtime)))) {
    stop_as_asked(explanation(library));
  }
  if (const Target* driver = driver_of(target))
    prepare_driver(arena, *driver, handle, needs_device);
  if (needs_device && is_the_driver) require_device(arena, handle);
  // The driver may see a GPU and still be too old for this runtime.
  if (needs_device && is_the_runtime)
    require_count(arena, os::Exports(handle), "cudaGetDeviceCount");
}

}  // namespace cudashim
