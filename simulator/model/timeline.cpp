#include "model/timeline.hpp"

#include <thread>
#include <utility>

namespace cudashim::simulator {

namespace {

thread_local bool is_working_off;

}  // namespace

void Timeline::add(const Work& work) {
  if (is_idle() && !work.is_callback) {
    work.run();
    return;
  }
  if (is_idle()) std::thread(&Timeline::work_off, this).detach();
  queue_.push_back(work);
  ++given_;
}

void Timeline::wait_for(Ticket ticket) {
  progress_.wait(model_lock(), [&] { return is_done(ticket); });
  if (const auto error = std::exchange(late_error_, std::nullopt)) fail(error->code);
}

bool Timeline::is_in_callback() { return is_working_off; }

// The thread ends when nothing is left, so an idle program has none of ours.
void Timeline::work_off() {
  is_working_off = true;
  std::unique_lock lock(model_lock());
  while (!is_idle()) {
    const Work work = std::move(queue_.front());
    queue_.pop_front();
    if (work.is_callback) lock.unlock();
    try {
      work.run();
    } catch (const Error& error) {
      late_error_ = error;
    }
    if (work.is_callback) lock.lock();
    ++done_;
    progress_.notify_all();
  }
}

}  // namespace cudashim::simulator
