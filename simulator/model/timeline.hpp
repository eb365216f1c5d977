// The order in which the GPUs' work is done: all of it in the order in which it was given, which is
// one of the orders that CUDA allows. Work is done at once, unless a callback is still running.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <optional>

#include "model/basics.hpp"

namespace cudashim::simulator {

struct Work {
  std::function<void()> run;
  bool is_callback = false;  // The program's own code. It runs on another thread, without the lock.
};

class Timeline {
 public:
  using Ticket = std::uint64_t;

  [[nodiscard]] bool is_idle() const { return done_ == given_; }
  [[nodiscard]] bool is_done(Ticket ticket) const { return ticket <= done_; }
  [[nodiscard]] Ticket last() const { return given_; }

  void add(const Work& work);
  // Lets go of the lock meanwhile. Fails with the error of earlier work that had to wait, if any.
  void wait_for(Ticket ticket);

  static bool is_in_callback();

 private:
  void work_off();

  std::deque<Work> queue_;
  std::condition_variable_any progress_;
  Ticket given_ = 0;
  Ticket done_ = 0;
  std::optional<Error> late_error_;
};

}  // namespace cudashim::simulator
