// The runtime's streams, events and graphs.
#include "fronts/runtime/runtime.hpp"

namespace cudashim::simulator::CUDART {

namespace {

Streams& streams() {
  started_devices();
  return the<Streams>();
}

int query_stream(Handle stream) {
  return streams().is_done(context(), stream) ? 0 : cudaErrorNotReady;
}
int query_event(Handle event) { return streams().is_event_done(event) ? 0 : cudaErrorNotReady; }

void get_capture(Handle stream, int* status, std::uint64_t* id, Handle* graph) {
  give(status, streams().capture_status(context(), stream, id, graph));
}

// A graph here is a plain list, so there are no dependencies to tell of.
void get_capture_with_edges(Handle stream, int* status, std::uint64_t* id, Handle* graph,
                            Word* dependencies, Word* edges, std::size_t* count) {
  get_capture(stream, status, id, graph);
  give_if_wanted(dependencies, 0);
  give_if_wanted(edges, 0);
  give_if_wanted(count, 0);
}

}  // namespace

SIMULATED(cudaStreamCreateWithPriority, Handle* stream, unsigned flags, int priority) {
  give(stream, streams().create(context(), flags, priority));
}
SIMULATED(cudaStreamCreateWithFlags, Handle* stream, unsigned flags) {
  cudaStreamCreateWithPriority(stream, flags, 0);
}
SIMULATED(cudaStreamCreate, Handle* stream) { cudaStreamCreateWithPriority(stream, 0, 0); }
SIMULATED(cudaStreamDestroy, Handle stream) { streams().destroy(stream); }
SIMULATED(cudaStreamSynchronize, Handle stream) { streams().synchronize(context(), stream); }
SIMULATED_BY(cudaStreamQuery, query_stream);
SIMULATED(cudaStreamWaitEvent, Handle stream, Handle event) {
  streams().wait_for_event(context(), stream, event);
}
SIMULATED(cudaStreamGetFlags, Handle stream, unsigned* flags) {
  give(flags, streams().stream(context(), stream).flags);
}
SIMULATED(cudaStreamGetPriority, Handle stream, int* priority) {
  give(priority, streams().stream(context(), stream).priority);
}
SIMULATED(cudaStreamGetId, Handle stream, std::uint64_t* id) {
  give(id, streams().stream(context(), stream).handle);
}
SIMULATED(cudaStreamGetDevice, Handle stream, int* device) {
  give(device, the<Devices>().context(streams().stream(context(), stream).context).card->ordinal);
}
SIMULATED(cudaDeviceGetStreamPriorityRange, int* lowest, int* highest) {
  context();
  give_if_wanted(lowest, 0);
  give_if_wanted(highest, Streams::kHighestPriority);
}
SIMULATED(cudaLaunchHostFunc, Handle stream, void (*function)(void*), void* data) {
  require(function != nullptr);
  streams().submit_callback(context(), stream, [=] { function(data); });
}
SIMULATED(cudaStreamAddCallback, Handle stream, void (*function)(Handle, int, void*), void* data,
          unsigned flags) {
  require(function != nullptr && flags == 0);
  streams().submit_callback(context(), stream, [=] { function(stream, 0, data); });
}

SIMULATED(cudaEventCreateWithFlags, Handle* event, unsigned flags) {
  give(event, streams().create_event(context(), flags));
}
SIMULATED(cudaEventCreate, Handle* event) { cudaEventCreateWithFlags(event, 0); }
SIMULATED(cudaEventDestroy, Handle event) { streams().destroy_event(event); }
SIMULATED(cudaEventRecord, Handle event, Handle stream) {
  streams().record(context(), event, stream);
}
SIMULATED_BY(cudaEventRecordWithFlags, cudaEventRecord);
SIMULATED(cudaEventSynchronize, Handle event) { streams().synchronize_event(event); }
SIMULATED_BY(cudaEventQuery, query_event);
SIMULATED(cudaEventElapsedTime, float* time, Handle start, Handle end) {
  give(time, streams().milliseconds_between(start, end));
}

SIMULATED(cudaStreamBeginCapture, Handle stream, int mode) {
  streams().begin_capture(context(), stream, mode);
}
SIMULATED(cudaStreamEndCapture, Handle stream, Handle* graph) {
  streams().end_capture(context(), stream, graph);
}
SIMULATED(cudaStreamIsCapturing, Handle stream, int* status) {
  get_capture(stream, status, nullptr, nullptr);
}
SIMULATED(cudaThreadExchangeStreamCaptureMode, int* mode) { Streams::exchange_capture_mode(mode); }
#if CUDA_MAJOR == 12
SIMULATED(cudaStreamGetCaptureInfo, Handle stream, int* status, std::uint64_t* id) {
  get_capture(stream, status, id, nullptr);
}
SIMULATED(cudaStreamGetCaptureInfo_v2, Handle stream, int* status, std::uint64_t* id, Handle* graph,
          Word* dependencies, std::size_t* count) {
  get_capture_with_edges(stream, status, id, graph, dependencies, nullptr, count);
}
SIMULATED_BY(cudaStreamGetCaptureInfo_v3, get_capture_with_edges);
SIMULATED_BY(cudaEventElapsedTime_v2, cudaEventElapsedTime);
#else
SIMULATED_BY(cudaStreamGetCaptureInfo, get_capture_with_edges);
#endif

SIMULATED(cudaGraphGetNodes, Handle graph, Handle* nodes, std::size_t* count) {
  streams().count_nodes(graph, nodes, count);
}
SIMULATED(cudaGraphInstantiate, Handle* executable, Handle graph) {
  give(executable, streams().instantiate(graph));
}
SIMULATED_BY(cudaGraphInstantiateWithFlags, cudaGraphInstantiate);
SIMULATED(cudaGraphLaunch, Handle executable, Handle stream) {
  streams().launch_graph(context(), executable, stream);
}
SIMULATED(cudaGraphDestroy, Handle graph) { streams().destroy_graph(graph); }
SIMULATED(cudaGraphExecDestroy, Handle executable) { streams().destroy_executable(executable); }

}  // namespace cudashim::simulator::CUDART
