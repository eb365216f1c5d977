#include "bind/fork.hpp"

#include <atomic>
#include <cstdint>

#include "os/process.hpp"

namespace cudashim {
namespace {

constexpr std::size_t kSeats = 256;  // A thread that finds none goes on unmarked.
constexpr int kLongestWaitInMilliseconds = 1000;

// A table, not thread-local data: fork must see all threads, and it cannot fail to be allocated.
struct Seat {
  std::atomic<std::uintptr_t> thread;
  std::atomic<const void*> library;
};

Seat seats[kSeats];
std::atomic<int> forks_waiting;
std::atomic<bool> watching_forks;
std::atomic<std::uintptr_t> lock_holder;
int lock_depth;

void take_lock() {
  const std::uintptr_t self = os::thread_id();
  for (int tries = 0;; ++tries) {
    std::uintptr_t holder = 0;
    if (lock_holder.compare_exchange_strong(holder, self, std::memory_order_acquire)) break;
    if (holder == self) break;
    if (tries <= 1000) continue;
    os::sleep_a_millisecond();
    // Destructors that run at exit unregister their kernels, and must not wait for the dead.
    if (os::was_killed(holder) && lock_holder.compare_exchange_strong(holder, self)) lock_depth = 0;
  }
  os::tell_sanitizer_acquired(&lock_holder);
  ++lock_depth;
}

void release_lock() {
  os::tell_sanitizer_releasing(&lock_holder);
  if (--lock_depth == 0) lock_holder.store(0, std::memory_order_release);
}

bool another_is_in_loader() {
  const std::uintptr_t self = os::thread_id();
  for (const Seat& seat : seats) {
    const std::uintptr_t thread = seat.thread;
    if (thread != 0 && thread != self) return true;
  }
  return false;
}

void before_fork() {
  ++forks_waiting;
  const bool has_waited = lock_holder == os::thread_id();
  for (int waited = 0; !has_waited && waited < kLongestWaitInMilliseconds && another_is_in_loader();
       ++waited) {
    os::sleep_a_millisecond();
  }
  take_lock();
}

void after_fork_in_parent() {
  release_lock();
  --forks_waiting;
}

void after_fork_in_child() {
  for (Seat& seat : seats) {
    if (seat.thread != 0 && seat.thread != os::thread_id()) seat.thread = 0;
  }
  release_lock();
  forks_waiting = 0;
}

std::size_t take_seat() {
  for (std::size_t i = 0; i < kSeats; ++i) {
    std::uintptr_t nobody = 0;
    if (seats[i].thread.compare_exchange_strong(nobody, os::thread_id())) return i;
  }
  return kSeats;
}

void leave_seat(std::size_t seat) {
  if (seat != kSeats) seats[seat].thread = 0;
}

}  // namespace

InLoader::InLoader(const void* library) {
  // Racers may each add the handlers, which then run twice. Waiting for the first could hang.
  if (!watching_forks) {
    os::on_fork(before_fork, after_fork_in_parent, after_fork_in_child);
    watching_forks = true;
  }
  bool is_marked = false;
  for (const Seat& seat : seats) {
    if (seat.thread != os::thread_id()) continue;
    is_marked = true;
    if (seat.library == library) ++depth_;
  }
  seat_ = take_seat();
  for (int waited = 0; !is_marked && forks_waiting != 0 && waited < kLongestWaitInMilliseconds;
       ++waited) {
    leave_seat(seat_);
    os::sleep_a_millisecond();
    seat_ = take_seat();
  }
  if (seat_ != kSeats) seats[seat_].library = library;
}

InLoader::~InLoader() { leave_seat(seat_); }

Locked::Locked() { take_lock(); }

Locked::~Locked() { release_lock(); }

}  // namespace cudashim
