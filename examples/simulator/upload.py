"""Host code that is hard to test on a real card: it has to clean up when a copy fails."""

import ctypes

runtime = ctypes.CDLL("libcudart.so.13")
HOST_TO_DEVICE = 1


def upload(data: bytes) -> ctypes.c_void_p:
    address, size = ctypes.c_void_p(), ctypes.c_size_t(len(data))
    if error := runtime.cudaMalloc(ctypes.byref(address), size):
        raise MemoryError(f"CUDA error {error}")
    if error := runtime.cudaMemcpy(address, data, size, HOST_TO_DEVICE):
        runtime.cudaFree(address)  # The bug was that this line was missing.
        raise RuntimeError(f"CUDA error {error}")
    return address
