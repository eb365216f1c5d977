"""Real programs, installed into the cache with NVIDIA's libraries set aside."""

import fnmatch
import json
import re
import shutil
import sys
import zipfile

from cudashim_tools import packages

from . import build

TORCH_VERSIONS = ["2.9.1", "2.16.0"]  # For CUDA 12, and the newest
_NVIDIA_PACKAGES = [
    "cuda-*",
    "libcu[bfs]*",
    "libcurand*",
    "libcudnn*",
    "libcudss*",
    "libnv*",
    "cudnn",
    "nccl",
]


def conda_environment(name, *specs):
    """A conda prefix without NVIDIA's libraries, and the folder that they were moved to."""
    home = packages.cache_folder() / "applications" / name
    prefix, aside = home / "prefix", home / "nvidia"
    if not (home / "ready").exists():
        shutil.rmtree(home, ignore_errors=True)
        aside.mkdir(parents=True)
        packages.install_conda(specs, prefix, cuda="13.0")
        for record in (json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json")):
            if any(fnmatch.fnmatch(record["name"], pattern) for pattern in _NVIDIA_PACKAGES):
                for file in (file for file in record["files"] if ".so" in file):
                    (aside / file).parent.mkdir(parents=True, exist_ok=True)
                    (prefix / file).rename(aside / file)
        (home / "ready").touch()
    return prefix, aside


def llama_cpp():
    return conda_environment("llama.cpp", "llama.cpp ==7700 cuda130_he6c2680_0")


def faiss():
    return conda_environment(
        "faiss", "faiss ==1.10.0 *cuda129*", "libblas * *openblas", "python 3.12.*"
    )


def torch_wheel(version):
    folder = packages.cache_folder() / "applications" / f"torch-{version}-wheel"
    if not list(folder.glob("*.whl")):
        build.run(
            sys.executable, "-m", "pip", "download", "--no-deps", "-d", folder, f"torch=={version}"
        )
    return next(folder.glob("*.whl"))


def torch_requirements(version):
    """What PyTorch asks for: NVIDIA's wheels, and the rest that it needs on a CPU."""
    with zipfile.ZipFile(torch_wheel(version)) as wheel:
        metadata = wheel.read(f"torch-{version}.dist-info/METADATA").decode()
    wanted = [
        line for line in re.findall("Requires-Dist: (.*)", metadata) if "extra ==" not in line
    ]
    nvidia = [line for line in wanted if line.startswith(("nvidia-", "cuda-toolkit"))]
    return nvidia, [line for line in wanted if not line.startswith(("nvidia-", "cuda-", "triton"))]


def pip_folder(name, *arguments):
    """Packages installed into a site-packages folder of their own, for PYTHONPATH."""
    home = packages.cache_folder() / "applications" / name
    if not (home / "ready").exists():
        shutil.rmtree(home, ignore_errors=True)
        pip = [sys.executable, "-m", "pip", "install", "--no-cache-dir", "--no-compile"]
        build.run(*pip, "--target", home / "site-packages", *arguments)
        (home / "ready").touch()
    return home / "site-packages"


def torch(version):
    """Three folders: PyTorch alone, what it needs on a CPU, and NVIDIA's wheels for it."""
    nvidia, others = torch_requirements(version)
    return (
        pip_folder(f"torch-{version}", "--no-deps", torch_wheel(version)),
        pip_folder(f"torch-{version}-needs", "numpy", *others),
        pip_folder(f"torch-{version}-nvidia", *nvidia),
    )


def write_tiny_model(path):
    """A one-layer llama with seeded random weights, whose only words are letters."""
    import gguf
    import numpy

    width, random = 64, numpy.random.default_rng(0)
    letters = ["\u2581", *"abcdefghijklmnopqrstuvwxyz"]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *letters]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(256)
    writer.add_embedding_length(width)
    writer.add_block_count(1)
    writer.add_feed_forward_length(width)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * len(letters))

    def weights(rows):
        return random.normal(0, 0.3, (rows, width)).astype("float32")

    output = weights(len(tokens))
    output[: -len(letters)] = 0
    writer.add_tensor("output.weight", output)
    writer.add_tensor("token_embd.weight", weights(len(tokens)))
    for name in "attn_q attn_k attn_v attn_output ffn_gate ffn_up ffn_down".split():
        writer.add_tensor(f"blk.0.{name}.weight", weights(width))
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", numpy.ones(width, "float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
