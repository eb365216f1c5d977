// Streams, events, and the capture of their work into graphs.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "model/devices.hpp"
#include "model/timeline.hpp"

namespace cudashim::simulator {

using Graph = std::vector<Work>;
// For each stream of a capture, how much of its work comes before some point.
using Progress = std::map<Handle, std::size_t>;

struct Capture {
  Handle id;
  Handle origin;  // The stream that began it.
  int mode;
  std::thread::id thread;
  bool is_invalid = false;
  Handle graph = 0;
  std::map<Handle, Progress> members = {};
};

struct Stream {
  Handle context;
  Handle handle = 0;
  unsigned flags = 0;
  int priority = 0;
  bool is_legacy = false;       // The default stream that waits for the others.
  Timeline::Ticket ticket = 0;  // Of its last work.
  std::shared_ptr<Capture> capture = nullptr;
};

struct Event {
  Handle context;
  unsigned flags;
  bool is_recorded = false;
  Timeline::Ticket ticket = 0;
  std::chrono::steady_clock::time_point time = {};
  std::weak_ptr<Capture> capture = {};  // That it was last recorded in.
  Progress progress = {};
};

class Streams {
 public:
  static constexpr int kHighestPriority = -5;

  Handle create(Context& context, unsigned flags, int priority);
  void destroy(Handle stream);
  // Also for the default streams, whose handles are the same in each context.
  Stream& stream(Context& context, Handle handle);

  // Does the work in its turn, or records it if the stream is being captured.
  template <typename Function>
  void submit(Context& context, Handle handle, const Function& function) {
    Stream& target = stream(context, handle);
    if (captures_.empty() && timeline_.is_idle()) return function();
    submit_work(target, {function});
  }
  void submit_callback(Context& context, Handle stream, const std::function<void()>& callback);
  void synchronize(Context& context, Handle stream);
  bool is_done(Context& context, Handle stream);
  void synchronize_all(Context& context);
  // For calls such as cudaMalloc, which a capture forbids unless its mode is relaxed.
  void refuse_during_capture();
  void wait_before_freeing();
  void end_context(Handle context);

  Handle create_event(Context& context, unsigned flags);
  void destroy_event(Handle event) { events_.remove(event); }
  void record(Context& context, Handle event, Handle stream);
  void wait_for_event(Context& context, Handle stream, Handle event);
  void synchronize_event(Handle event);
  bool is_event_done(Handle event);
  // By the host's clock, between the two calls that recorded them.
  float milliseconds_between(Handle start, Handle end);

  void begin_capture(Context& context, Handle stream, int mode);
  void end_capture(Context& context, Handle stream, Handle* graph);
  int capture_status(Context& context, Handle stream, std::uint64_t* id, Handle* graph);
  static void exchange_capture_mode(int* mode);
  void count_nodes(Handle graph, const Handle* nodes, std::size_t* count);
  Handle instantiate(Handle graph);
  void destroy_graph(Handle graph) { graphs_.remove(graph, CUDA_ERROR_INVALID_VALUE); }
  void destroy_executable(Handle graph) {
    executable_graphs_.remove(graph, CUDA_ERROR_INVALID_VALUE);
  }
  void launch_graph(Context& context, Handle executable, Handle stream);

 private:
  void submit_work(Stream& stream, const Work& work);
  void refuse_if_legacy_stream_would_wait(const Stream& stream);
  Event& event_outside_capture(Handle event);
  void leave(Capture& capture);

  Timeline timeline_;
  Handles<Stream> streams_;
  Handles<Event> events_;
  Handles<Graph> graphs_;
  Handles<Graph> executable_graphs_;
  // By context, and thread for the per-thread streams.
  std::map<std::pair<Handle, std::thread::id>, Handle> default_streams_;
  std::vector<std::shared_ptr<Capture>> captures_;
};

}  // namespace cudashim::simulator
