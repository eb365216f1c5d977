// The part of Streams that records graphs, and the calls that are forbidden meanwhile.
#include <algorithm>
#include <utility>

#include "model/streams.hpp"

namespace cudashim::simulator {
namespace {

thread_local int threads_capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

}  // namespace

void Streams::begin_capture(Context& context, Handle handle, int mode) {
  Stream& origin = stream(context, handle);
  require(mode >= 0 && mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  require(!origin.is_legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(origin.capture == nullptr, CUDA_ERROR_ILLEGAL_STATE);
  origin.capture = std::make_shared<Capture>(
      Capture{new_handle(), origin.handle, mode, std::this_thread::get_id()});
  origin.capture->graph = graphs_.add({});
  origin.capture->members[origin.handle] = {};
  captures_.push_back(origin.capture);
}

void Streams::end_capture(Context& context, Handle handle, Handle* graph) {
  const Stream& origin = stream(context, handle);
  const std::shared_ptr<Capture> capture = origin.capture;
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  require(capture->origin == origin.handle, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
              capture->thread == std::this_thread::get_id(),
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  leave(*capture);
  give(graph, 0);
  require(!capture->is_invalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  Progress& joined = capture->members[origin.handle];
  for (auto& [member, progress] : capture->members) {
    require(joined[member] == progress[member], CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  }
  *graph = capture->graph;
}

int Streams::capture_status(Context& context, Handle handle, std::uint64_t* id, Handle* graph) {
  const Capture* capture = stream(context, handle).capture.get();
  if (capture == nullptr) return CU_STREAM_CAPTURE_STATUS_NONE;
  give_if_wanted(id, capture->id);
  give_if_wanted(graph, capture->graph);
  return capture->is_invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                             : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

void Streams::exchange_capture_mode(int* mode) {
  require(mode != nullptr && *mode >= 0 && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  std::swap(*mode, threads_capture_mode);
}

void Streams::count_nodes(Handle graph, const Handle* nodes, std::size_t* count) {
  if (nodes != nullptr) fail_saying(CUDA_ERROR_NOT_SUPPORTED, "a graph's nodes are not simulated.");
  give(count, graphs_.at(graph, CUDA_ERROR_INVALID_VALUE).size());
}

Handle Streams::instantiate(Handle graph) {
  return executable_graphs_.add(graphs_.at(graph, CUDA_ERROR_INVALID_VALUE));
}

void Streams::launch_graph(Context& context, Handle executable, Handle handle) {
  Stream& target = stream(context, handle);
  for (const Work& work : executable_graphs_.at(executable, CUDA_ERROR_INVALID_VALUE)) {
    submit_work(target, work);
  }
}

void Streams::refuse_during_capture() {
  if (threads_capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& capture : captures_) {
    const bool forbids = capture->thread == std::this_thread::get_id()
                             ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                             : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                   threads_capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (!forbids) continue;
    capture->is_invalid = true;
    fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

void Streams::refuse_if_legacy_stream_would_wait(const Stream& stream) {
  if (!stream.is_legacy) return;
  for (const auto& capture : captures_) {
    const Stream& origin = streams_.at(capture->origin);
    if (origin.context != stream.context || origin.flags == CU_STREAM_NON_BLOCKING) continue;
    capture->is_invalid = true;
    fail(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
}

void Streams::leave(Capture& capture) {
  for (const auto& [member, progress] : capture.members) {
    if (streams_.has(member)) streams_.at(member).capture = nullptr;
  }
  std::erase_if(captures_, [&](const auto& each) { return each.get() == &capture; });
}

}  // namespace cudashim::simulator
