#include "os/process.hpp"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "os/handlers.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" __attribute__((weak)) void __tsan_acquire(const void* address);
extern "C" __attribute__((weak)) void __tsan_release(const void* address);
// NOLINTEND(bugprone-reserved-identifier)

namespace cudashim::os {
namespace {

// A key, not thread_local: glibc aborts when it cannot allocate the latter. 0 is none yet.
std::atomic<pthread_key_t> key_plus_one;

// A process has about a thousand keys, and may open and close a plugin more often than that.
void delete_key(void* /*unused*/) {
  if (const pthread_key_t key = key_plus_one.exchange(0)) pthread_key_delete(key - 1);
}

}  // namespace

Text variable(Arena& /*arena*/, const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? Text(value) : Text();
}

bool is_privileged() { return getauxval(AT_SECURE) != 0; }

void print(View text) {
  const std::uint64_t pipe_signal = std::uint64_t{1} << (SIGPIPE - 1);
  std::uint64_t before = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &pipe_signal, &before, sizeof before);
  while (!text.empty()) {
    const long written = syscall(SYS_write, STDERR_FILENO, text.data(), text.size());
    if (written > 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (written == 0 || errno != EINTR) {
      const timespec now = {};
      if (errno == EPIPE) syscall(SYS_rt_sigtimedwait, &pipe_signal, nullptr, &now, sizeof before);
      break;
    }
  }
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof before);
}

void stop() { std::abort(); }

std::uintptr_t thread_id() { return pthread_self(); }

void sleep_a_millisecond() {
  const CallerStateGuard caller_state;
  const timespec millisecond = {0, 1'000'000};
  syscall(SYS_nanosleep, &millisecond, nullptr);
}

bool was_killed(std::uintptr_t /*thread*/) { return false; }

void tell_sanitizer_releasing(const void* address) {
  if (__tsan_release != nullptr) __tsan_release(address);
}

void tell_sanitizer_acquired(const void* address) {
  if (__tsan_acquire != nullptr) __tsan_acquire(address);
}

std::uintptr_t thread_word() {
  const pthread_key_t key = key_plus_one;
  return key == 0 ? 0 : reinterpret_cast<std::uintptr_t>(pthread_getspecific(key - 1));
}

void set_thread_word(std::uintptr_t value) {
  pthread_key_t key = key_plus_one;
  if (key == 0) {
    pthread_key_t created = 0;
    if (pthread_key_create(&created, nullptr) != 0) return;
    if (key_plus_one.compare_exchange_strong(key, created + 1)) {
      key = created + 1;
      at_exit(delete_key, nullptr);
    } else {
      pthread_key_delete(created);
    }
  }
  pthread_setspecific(key - 1, reinterpret_cast<void*>(value));
}

ErrorCodeGuard::ErrorCodeGuard() : codes_(errno) {}

ErrorCodeGuard::~ErrorCodeGuard() { errno = static_cast<int>(codes_); }

CallerStateGuard::CallerStateGuard() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state_); }

CallerStateGuard::~CallerStateGuard() { pthread_setcancelstate(state_, nullptr); }

}  // namespace cudashim::os
