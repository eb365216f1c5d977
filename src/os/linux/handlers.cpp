#include "os/handlers.hpp"

#include <link.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>

// Functions of the C++ ABI and the LSB, which glibc exports without declaring them in a C header.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
// What pthread_atfork calls. The wrapper itself comes from a static library that many
// distributions build without branch-protection marks, which would cost the shim its own.
int __register_atfork(void (*)(), void (*)(), void (*)(), void* owner);

int __cxa_atexit(void (*function)(void*), void* argument, void* owner) noexcept;
void __cxa_finalize(void* owner);
// Null before glibc 2.18.
__attribute__((weak)) int __cxa_thread_atexit_impl(void (*)(void*), void* argument, void* owner);

// As the owner of a handler, it ties the handler to the module that has this code. glibc then runs
// or forgets the handler when a plugin with the static form is unloaded.
extern __attribute__((visibility("hidden"))) char __dso_handle;
}
// NOLINTEND(bugprone-reserved-identifier)

namespace cudashim::os {
namespace {

// A thread_local destructor cannot be removed, and takes 48 bytes. So that a host which opens a
// plugin over and over leaks nothing, plugins add none once this many modules have been unloaded.
constexpr long kMostUnloads = 64;

// The second byte's address names our handler. It is odd, so it is no module's __dso_handle.
alignas(2) char handler_owner[2];

int count_unloads(dl_phdr_info* info, std::size_t /*size*/, void* count) {
  *static_cast<long*>(count) = static_cast<long>(info->dlpi_subs);
  return 1;
}

}  // namespace

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  __register_atfork(before, in_parent, in_child, &__dso_handle);
}

void at_exit(Handler handler, void* argument) { __cxa_atexit(handler, argument, &__dso_handle); }

bool is_main_thread() { return syscall(SYS_gettid) == syscall(SYS_getpid); }

// A thread_local destructor keeps its own module loaded. So the destructor is the C library's
// __cxa_finalize, which runs our handler if that is still registered.
void before_thread_or_process_ends(Handler handler, bool may_be_unloaded) {
  long unloads = 0;
  if (may_be_unloaded) dl_iterate_phdr(count_unloads, &unloads);
  if (__cxa_thread_atexit_impl == nullptr || unloads > kMostUnloads) return;
  __cxa_atexit(handler, nullptr, &handler_owner[1]);
  __cxa_thread_atexit_impl(__cxa_finalize, &handler_owner[1],
                           reinterpret_cast<void*>(&__cxa_finalize));
}

void cancel_before_thread_or_process_ends() { __cxa_finalize(&handler_owner[1]); }

// A key's destructor runs after the thread_local ones, and exit never runs it.
bool if_only_thread_ends(Handler handler) {
  pthread_key_t key = 0;
  return pthread_key_create(&key, handler) == 0 && pthread_setspecific(key, handler_owner) == 0;
}

}  // namespace cudashim::os
