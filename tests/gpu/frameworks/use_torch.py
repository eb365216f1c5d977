"""PyTorch over each library that it uses, on small whole numbers so that sums are exact."""

import tempfile

import torch
import torch.distributed
from torch.cuda.jiterator import _create_jit_fn


def show(what, tensor):
    print(what, tensor.round().sum().item())


torch.manual_seed(0)
print("devices", torch.cuda.device_count())
image = torch.randint(4, (1, 2, 8, 8)).float().cuda()
square = image[0, 0]
show("product", image @ image)
show("linear", torch.nn.functional.linear(square.half(), square.half(), square[0].half()).float())
show("convolution", torch.nn.functional.conv2d(image, image[:, :, :3, :3]))
show("transform", torch.fft.fft(image).real[..., 0])
show("factor", torch.linalg.cholesky(torch.eye(8).cuda() * 9))
show("sparse", square.to_sparse_csr() @ square)
show("compiled", _create_jit_fn("template <typename T> T twice(T x) { return 2 * x; }")(square))

weights = square.clone().requires_grad_()
(weights @ square).sum().backward()
show("gradient", weights.grad)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    square.add_(1)
graph.replay()
show("graph", square)

with tempfile.TemporaryDirectory() as folder:
    torch.distributed.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
    torch.distributed.all_reduce(square)
    show("reduced", square)
    torch.distributed.destroy_process_group()

with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    square.mul_(2)
    torch.cuda.synchronize()
print("profiled", sum(event.device_type.name == "CUDA" for event in profile.events()))
