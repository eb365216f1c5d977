// A captured graph, with a node that calls back from a thread of the runtime's.
#include "cases.hpp"

__global__ void add_two(int* total) { *total += 2; }

int run() {
  return expect_on_device(6, [](int* total) {
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    SHOW(cudaStreamCreate(&stream));
    SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    add_two<<<1, 1, 0, stream>>>(total);
    SHOW(cudaLaunchHostFunc(stream, [](void*) { std::puts("called back"); }, nullptr));
    SHOW(cudaStreamEndCapture(stream, &graph));
    SHOW(cudaGraphInstantiateWithFlags(&ready, graph, 0));
    for (int i = 0; i < 3; ++i) cudaGraphLaunch(ready, stream);
    SHOW(cudaStreamSynchronize(stream));
  });
}
