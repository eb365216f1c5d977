// What makes the shim safe against a fork at any moment.
#pragma once

#include <cstddef>

namespace cudashim {

// To be called once, when the module that has this code is loaded.
void watch_forks();

// Whether another thread has a LoaderGuard.
bool is_another_thread_loading();

// Records that this thread is inside the system's loader on behalf of `library`. It is no lock, and
// so cannot deadlock. A fork waits for such threads, for a second at most, since a child that is
// made in the middle of dlopen inherits a broken loader.
class LoaderGuard {
 public:
  explicit LoaderGuard(const void* library);
  LoaderGuard(const LoaderGuard&) = delete;
  LoaderGuard& operator=(const LoaderGuard&) = delete;
  ~LoaderGuard();

  // How many guards the thread already had for this library. Above 0, the library's constructor
  // or a hook on dlopen has called back into the shim.
  [[nodiscard]] int depth() const { return depth_; }

 private:
  std::size_t entry_ = 0;
  int depth_ = 0;
};

// Holds the shim's only lock, which guards the runtime's recorded kernels. It is recursive, and a
// fork takes it first. Code that holds it must not call the loader.
class RuntimeLock {
 public:
  RuntimeLock();
  RuntimeLock(const RuntimeLock&) = delete;
  RuntimeLock& operator=(const RuntimeLock&) = delete;
  ~RuntimeLock();
};

}  // namespace cudashim
