"""Stock PyTorch on two GPUs. Prints a line of JSON, with the outcome of each check."""

import json
import sys

import torch
from torch import nn


def error_of(action):
    try:
        action()
    except RuntimeError as error:
        return f"{type(error).__name__}: {error}"
    return None


def models():
    """Each with a batch of input."""
    layer = nn.TransformerEncoderLayer(64, 4, batch_first=True)
    convolutions = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)]
    return {
        "mlp": (nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 8)), (32, 64)),
        "cnn": (nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(3600, 8)), (8, 3, 32, 32)),
        "transformer": (nn.TransformerEncoder(layer, 2), (4, 16, 64)),
        "wide": (nn.Sequential(*(nn.Linear(2048, 2048) for _ in range(4))), (512, 2048)),
        "half": (nn.TransformerEncoder(layer, 2).bfloat16(), (4, 128, 64)),
    }


def train(model, shape):
    """Returns the most memory that PyTorch reserved for it."""
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    model.cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.randn(shape).to("cuda", next(model.parameters()).dtype)).sum().backward()
        optimizer.step()
    torch.cuda.synchronize()
    assert all(each.grad.shape == each.shape for each in model.parameters())
    model.to("meta")
    return torch.cuda.max_memory_reserved()


def graph():
    values, captured = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        values += 1
    captured.replay()


def main():
    if sys.argv[1:] == ["peaks"]:
        return {name: train(*each) for name, each in models().items()}
    data = torch.arange(1000.0)
    a, properties = data.cuda(), torch.cuda.get_device_properties(1)
    return {
        "devices": [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())],
        "properties": [properties.major, properties.minor, properties.multi_processor_count],
        "round trip": torch.equal(a.to("cuda:1").cpu(), data),
        "out of memory": error_of(lambda: torch.empty(1 << 40, device="cuda")),
        "wrong device": error_of(lambda: a + a.to("cuda:1")),
        "comparison": error_of(lambda: torch.equal(a + 1, a * 7)),
        "copy": error_of(lambda: (a + 1).cpu()),
        "item": error_of(lambda: a.sum().item()),
        "mask": error_of(lambda: a[a > 3]),
        "graph": error_of(graph),
        "training": {name: error_of(lambda e=each: train(*e)) for name, each in models().items()},
    }


print(json.dumps(main()))
