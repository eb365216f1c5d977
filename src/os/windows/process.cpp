#include "os/process.hpp"

#include <atomic>
#include <cerrno>

#include "os/windows/wide.hpp"

namespace cudashim::os {
namespace {

// An index, not thread_local: a DLL without an entry point sets up nothing. 0 is none yet.
std::atomic<DWORD> index_plus_one;

// Runs when a plugin with the static form is unloaded: a process has only about a thousand indexes.
__attribute__((destructor)) void free_index() {
  if (const DWORD index = index_plus_one.exchange(0)) TlsFree(index - 1);
}

}  // namespace

Text variable(Arena& arena, const char* name) {
  const wchar_t* wide_name = wide(arena, name);
  return asked(arena, [wide_name](wchar_t* buffer, DWORD size) {
    return GetEnvironmentVariableW(wide_name, buffer, size);
  });
}

// An elevated process gets its own variables, not its caller's.
bool is_privileged() { return false; }

void print(View text) {
  HANDLE output = GetStdHandle(STD_ERROR_HANDLE);
  DWORD count = 0;
  Arena arena;
  const wchar_t* letters = GetConsoleMode(output, &count) != 0 ? wide(arena, text) : L"";
  if (*letters != 0) {
    WriteConsoleW(output, letters, lstrlenW(letters), &count, nullptr);
  } else {
    WriteFile(output, text.data(), text.size(), &count, nullptr);
  }
}

// With abort's exit status, but without its dialog.
void stop() {
  for (;;) TerminateProcess(GetCurrentProcess(), 3);
}

std::uintptr_t thread_id() { return GetCurrentThreadId(); }

void sleep_a_millisecond() { Sleep(1); }

bool was_killed(std::uintptr_t thread) {
  const ErrorCodeGuard error_codes;
  HANDLE handle = OpenThread(SYNCHRONIZE, FALSE, thread);
  if (handle == nullptr) return GetLastError() == ERROR_INVALID_PARAMETER;
  const bool has_ended = WaitForSingleObject(handle, 0) == WAIT_OBJECT_0;
  CloseHandle(handle);
  return has_ended;
}

// Windows has no ThreadSanitizer.
void tell_sanitizer_releasing(const void* /*address*/) {}
void tell_sanitizer_acquired(const void* /*address*/) {}

std::uintptr_t thread_word() {
  const ErrorCodeGuard error_codes;  // TlsGetValue clears it.
  const DWORD index = index_plus_one;
  return index == 0 ? 0 : reinterpret_cast<std::uintptr_t>(TlsGetValue(index - 1));
}

void set_thread_word(std::uintptr_t value) {
  const ErrorCodeGuard error_codes;
  if (index_plus_one == 0) {
    const DWORD created = TlsAlloc();
    DWORD none = 0;
    if (created == TLS_OUT_OF_INDEXES) return;
    if (!index_plus_one.compare_exchange_strong(none, created + 1)) TlsFree(created);
  }
  TlsSetValue(index_plus_one - 1, reinterpret_cast<void*>(value));
}

ErrorCodeGuard::ErrorCodeGuard() : codes_(std::uint64_t{GetLastError()} << 32) {
  codes_ |= static_cast<std::uint32_t>(errno);
}

ErrorCodeGuard::~ErrorCodeGuard() {
  errno = static_cast<int>(codes_);
  SetLastError(codes_ >> 32);
}

CallerStateGuard::CallerStateGuard() : state_(static_cast<int>(GetThreadErrorMode())) {
  SetThreadErrorMode(state_ | SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX, nullptr);
}

CallerStateGuard::~CallerStateGuard() { SetThreadErrorMode(state_, nullptr); }

}  // namespace cudashim::os
