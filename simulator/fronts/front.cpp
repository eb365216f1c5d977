#include "fronts/front.hpp"

#include <pthread.h>

#include <atomic>
#include <cstring>

namespace cudashim::simulator {
namespace {

constinit std::atomic<bool> is_in_use = false;

void begin_use() {
  the<Devices>();
  pthread_atfork([] { model_lock().lock(); }, [] { model_lock().unlock(); },
                 [] {
                   the<Devices>().after_fork_in_child();
                   the<Tally>().after_fork_in_child();
                   model_lock().unlock();
                 });
  is_in_use = true;
}

// After the destructors of the program and of the libraries that use this one.
__attribute__((destructor)) void at_exit() {
  if (!is_in_use) return;
  const std::lock_guard lock(model_lock());
  the<Tally>().at_exit();
}

}  // namespace

int run_call(const Front& front, Calls*& calls, const char* name, int (*body)(void*), void* state) {
  const std::lock_guard lock(model_lock());
  try {
    if (!is_in_use) begin_use();
    if (calls == nullptr) calls = &the<Tally>().calls_of(name);
    the<Tally>().begin_call(*calls);
    if (Timeline::is_in_callback()) {
      fail_saying(CUDA_ERROR_NOT_PERMITTED,
                  std::string("a stream's callback must not call ") + name + ".");
    }
    return body(state);
  } catch (const Error& error) {
    return front.status_of(error);
  } catch (const std::exception&) {  // The host has run out of memory or threads.
    return front.status_of({CUDA_ERROR_OUT_OF_MEMORY});
  }
}

void give_text(char* buffer, std::size_t size, std::string_view text) {
  require(buffer != nullptr && size > 0);
  buffer[text.copy(buffer, size - 1)] = '\0';
}

const char* name_of(std::span<const CodeName> names, int code) {
  const auto found = std::ranges::find(names, code, &CodeName::code);
  return found != names.end() ? found->name : nullptr;
}

const char* printable_name_of(std::span<const CodeName> names, int code) {
  const char* name = name_of(names, code);
  return name != nullptr ? name : "an unknown code";
}

}  // namespace cudashim::simulator
