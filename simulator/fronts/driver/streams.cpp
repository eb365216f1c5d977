// The driver's streams, events and graphs.
#include "fronts/driver/driver.hpp"

namespace cudashim::simulator::cuda {

namespace {

Streams& streams() { return started<Streams>(); }

int query_stream(Handle stream) {
  return streams().is_done(context(), stream) ? 0 : CUDA_ERROR_NOT_READY;
}
int query_event(Handle event) { return streams().is_event_done(event) ? 0 : CUDA_ERROR_NOT_READY; }

}  // namespace

SIMULATED(cuStreamCreateWithPriority, Handle* stream, unsigned flags, int priority) {
  give(stream, streams().create(context(), flags, priority));
}
SIMULATED(cuStreamCreate, Handle* stream, unsigned flags) {
  cuStreamCreateWithPriority(stream, flags, 0);
}
SIMULATED(cuStreamDestroy_v2, Handle stream) { streams().destroy(stream); }
SIMULATED(cuStreamSynchronize, Handle stream) { streams().synchronize(context(), stream); }
SIMULATED_BY(cuStreamQuery, query_stream);
SIMULATED(cuStreamWaitEvent, Handle stream, Handle event) {
  streams().wait_for_event(context(), stream, event);
}
SIMULATED(cuStreamGetFlags, Handle stream, unsigned* flags) {
  give(flags, streams().stream(context(), stream).flags);
}
SIMULATED(cuStreamGetPriority, Handle stream, int* priority) {
  give(priority, streams().stream(context(), stream).priority);
}
SIMULATED(cuStreamGetCtx, Handle stream, Handle* result) {
  give(result, streams().stream(context(), stream).context);
}
SIMULATED(cuCtxGetStreamPriorityRange, int* lowest, int* highest) {
  context();
  give_if_wanted(lowest, 0);
  give_if_wanted(highest, Streams::kHighestPriority);
}
SIMULATED(cuLaunchHostFunc, Handle stream, void (*function)(void*), void* data) {
  require(function != nullptr);
  streams().submit_callback(context(), stream, [=] { function(data); });
}
SIMULATED(cuStreamAddCallback, Handle stream, void (*function)(Handle, int, void*), void* data,
          unsigned flags) {
  require(function != nullptr && flags == 0);
  streams().submit_callback(context(), stream, [=] { function(stream, 0, data); });
}

SIMULATED(cuEventCreate, Handle* event, unsigned flags) {
  give(event, streams().create_event(context(), flags));
}
SIMULATED(cuEventDestroy_v2, Handle event) { streams().destroy_event(event); }
SIMULATED(cuEventRecord, Handle event, Handle stream) {
  streams().record(context(), event, stream);
}
SIMULATED_BY(cuEventRecordWithFlags, cuEventRecord);
SIMULATED(cuEventSynchronize, Handle event) { streams().synchronize_event(event); }
SIMULATED_BY(cuEventQuery, query_event);
SIMULATED(cuEventElapsedTime_v2, float* time, Handle start, Handle end) {
  give(time, streams().milliseconds_between(start, end));
}
SIMULATED_BY(cuEventElapsedTime, cuEventElapsedTime_v2);

SIMULATED(cuStreamBeginCapture_v2, Handle stream, int mode) {
  streams().begin_capture(context(), stream, mode);
}
SIMULATED(cuStreamEndCapture, Handle stream, Handle* graph) {
  streams().end_capture(context(), stream, graph);
}
SIMULATED(cuStreamIsCapturing, Handle stream, int* status) {
  give(status, streams().capture_status(context(), stream, nullptr, nullptr));
}
SIMULATED(cuThreadExchangeStreamCaptureMode, int* mode) { Streams::exchange_capture_mode(mode); }
SIMULATED(cuGraphGetNodes, Handle graph, Handle* nodes, std::size_t* count) {
  streams().count_nodes(graph, nodes, count);
}
SIMULATED(cuGraphInstantiateWithFlags, Handle* executable, Handle graph) {
  give(executable, streams().instantiate(graph));
}
SIMULATED(cuGraphLaunch, Handle executable, Handle stream) {
  streams().launch_graph(context(), executable, stream);
}
SIMULATED(cuGraphDestroy, Handle graph) { streams().destroy_graph(graph); }
SIMULATED(cuGraphExecDestroy, Handle executable) { streams().destroy_executable(executable); }

}  // namespace cudashim::simulator::cuda
