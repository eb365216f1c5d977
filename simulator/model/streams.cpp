#include "model/streams.hpp"

#include <algorithm>

namespace cudashim::simulator {

namespace {

constexpr Handle kLegacyStream = 1;
constexpr Handle kPerThreadStream = 2;
constexpr unsigned kEventFlags =
    CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS;

}  // namespace

Handle Streams::create(Context& context, unsigned flags, int priority) {
  require(flags <= CU_STREAM_NON_BLOCKING);
  const Handle handle =
      streams_.add({context.handle, 0, flags, std::clamp(priority, kHighestPriority, 0)});
  streams_.at(handle).handle = handle;
  return handle;
}

void Streams::destroy(Handle handle) {
  if (const auto capture = streams_.at(handle).capture; capture && capture->origin == handle) {
    leave(*capture);
  }
  streams_.remove(handle);
}

Stream& Streams::stream(Context& context, Handle handle) {
  if (handle > kPerThreadStream) return streams_.at(handle);
  const auto thread = handle == kPerThreadStream ? std::this_thread::get_id() : std::thread::id();
  Handle& own = default_streams_[{context.handle, thread}];
  if (own == 0) {
    own = create(context, 0, 0);
    streams_.at(own).is_legacy = handle <= kLegacyStream;
  }
  return streams_.at(own);
}

void Streams::submit_callback(Context& context, Handle handle,
                              const std::function<void()>& callback) {
  submit_work(stream(context, handle), {callback, true});
}

void Streams::submit_work(Stream& stream, const Work& work) {
  refuse_if_legacy_stream_would_wait(stream);
  if (Capture* capture = stream.capture.get()) {
    require(!capture->is_invalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    graphs_.at(capture->graph).push_back(work);
    ++capture->members[stream.handle][stream.handle];
  } else {
    timeline_.add(work);
    stream.ticket = timeline_.last();
  }
}

void Streams::synchronize(Context& context, Handle handle) {
  is_done(context, handle);
  const Stream& target = stream(context, handle);
  timeline_.wait_for(target.is_legacy ? timeline_.last() : target.ticket);
}

bool Streams::is_done(Context& context, Handle handle) {
  const Stream& target = stream(context, handle);
  refuse_if_legacy_stream_would_wait(target);
  if (target.capture != nullptr) {
    target.capture->is_invalid = true;
    fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  return timeline_.is_done(target.ticket);
}

void Streams::synchronize_all(Context& context) {
  for (const auto& capture : captures_) {
    if (streams_.at(capture->origin).context != context.handle) continue;
    capture->is_invalid = true;
    fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  timeline_.wait_for(timeline_.last());
}

void Streams::wait_before_freeing() {
  refuse_during_capture();
  timeline_.wait_for(timeline_.last());
}

void Streams::end_context(Handle context) {
  timeline_.wait_for(timeline_.last());
  for (const auto& capture : std::vector(captures_)) {
    if (streams_.at(capture->origin).context == context) leave(*capture);
  }
  streams_.remove_if([&](const Stream& each) { return each.context == context; });
  events_.remove_if([&](const Event& each) { return each.context == context; });
  std::erase_if(default_streams_, [&](const auto& each) { return each.first.first == context; });
}

Handle Streams::create_event(Context& context, unsigned flags) {
  require((flags & ~kEventFlags) == 0);
  require((flags & CU_EVENT_INTERPROCESS) == 0 || (flags & CU_EVENT_DISABLE_TIMING) != 0);
  return events_.add({context.handle, flags});
}

void Streams::record(Context& context, Handle event_handle, Handle stream_handle) {
  Event& event = events_.at(event_handle);
  const Stream& target = stream(context, stream_handle);
  require(event.context == target.context, CUDA_ERROR_INVALID_HANDLE);
  refuse_if_legacy_stream_would_wait(target);
  event = {event.context, event.flags, true, target.ticket, std::chrono::steady_clock::now()};
  if (target.capture != nullptr) {
    event.capture = target.capture;
    event.progress = target.capture->members[target.handle];
  }
}

void Streams::wait_for_event(Context& context, Handle stream_handle, Handle event_handle) {
  const Event& event = events_.at(event_handle);
  Stream& target = stream(context, stream_handle);
  target.ticket = std::max(target.ticket, event.ticket);
  const std::shared_ptr<Capture> capture = event.capture.lock();
  if (capture == nullptr) return;
  require(!target.is_legacy, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  require(target.capture == nullptr || target.capture == capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  target.capture = capture;
  Progress& seen = capture->members[target.handle];
  for (const auto& [member, count] : event.progress) seen[member] = std::max(seen[member], count);
}

void Streams::synchronize_event(Handle event) {
  timeline_.wait_for(event_outside_capture(event).ticket);
}

bool Streams::is_event_done(Handle event) {
  return timeline_.is_done(event_outside_capture(event).ticket);
}

float Streams::milliseconds_between(Handle start, Handle end) {
  for (const Handle handle : {start, end}) {
    const Event& event = event_outside_capture(handle);
    require(event.is_recorded && (event.flags & CU_EVENT_DISABLE_TIMING) == 0,
            CUDA_ERROR_INVALID_HANDLE);
    require(timeline_.is_done(event.ticket), CUDA_ERROR_NOT_READY);
  }
  const auto between = events_.at(end).time - events_.at(start).time;
  return std::chrono::duration<float, std::milli>(between).count();
}

Event& Streams::event_outside_capture(Handle handle) {
  Event& event = events_.at(handle);
  if (const auto capture = event.capture.lock()) {
    capture->is_invalid = true;
    fail(CUDA_ERROR_CAPTURED_EVENT);
  }
  return event;
}

}  // namespace cudashim::simulator
