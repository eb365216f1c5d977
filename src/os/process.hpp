// The process and its threads.
#pragma once

#include <cstdint>

#include "support/arena.hpp"

namespace cudashim::os {

// Empty if it is not set, and always in a set-uid process.
Text variable(Arena& arena, const char* name);
bool is_privileged();

// Writes to standard error in one piece. A closed pipe raises no signal.
void print(View text);

// Ends the process as abort does.
[[noreturn]] void stop();

// Never 0, and no system call.
std::uintptr_t thread_id();
void sleep_a_millisecond();

// Whether the system has ended a thread wherever it was, as Windows does to all others at exit.
bool was_killed(std::uintptr_t thread);

// A program's ThreadSanitizer sees our calls into the C library but not our atomics. Without these
// it would report races that are none.
void tell_sanitizer_releasing(const void* address);
void tell_sanitizer_acquired(const void* address);

// One word for each thread, 0 at first. Setting it may fail, and it then stays as it was.
std::uintptr_t thread_word();
void set_thread_word(std::uintptr_t value);

// Restores errno, and on Windows the last error, when it goes out of scope.
class ErrorCodeGuard {
 public:
  ErrorCodeGuard();
  ErrorCodeGuard(const ErrorCodeGuard&) = delete;
  ErrorCodeGuard& operator=(const ErrorCodeGuard&) = delete;
  ~ErrorCodeGuard();

 private:
  std::uint64_t codes_;
};

// Keeps the shim's work invisible to the calling thread: its error codes are restored, it is not
// cancelled meanwhile, and on Windows no failure opens a dialog.
class CallerStateGuard : ErrorCodeGuard {
 public:
  CallerStateGuard();
  CallerStateGuard(const CallerStateGuard&) = delete;
  CallerStateGuard& operator=(const CallerStateGuard&) = delete;
  ~CallerStateGuard();

 private:
  int state_ = 0;
};

}  // namespace cudashim::os
