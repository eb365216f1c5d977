// What glibc exports without declaring it in a C header.
#pragma once

#include <gnu/libc-version.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
// What pthread_atfork calls. The wrapper itself comes from a static library that many
// distributions build without branch-protection marks, which would cost the shim its own.
int __register_atfork(void (*)(), void (*)(), void (*)(), void* owner);

int __cxa_atexit(void (*function)(void*), void* argument, void* owner) noexcept;
void __cxa_finalize(void* owner);

// As the owner of a handler, it ties the handler to the module that has this code. glibc then runs
// or forgets the handler when a plugin with the static form is unloaded.
extern __attribute__((visibility("hidden"))) void* __dso_handle;
}
// NOLINTEND(bugprone-reserved-identifier)
