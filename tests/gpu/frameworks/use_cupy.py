"""CuPy, which compiles its kernels as it runs and opens the libraries by name."""

import os

os.environ["CUPY_CACHE_IN_MEMORY"] = "1"  # A kernel from an earlier run would need no compiler.

import cupy
from cupyx.scipy import sparse

square = cupy.arange(16.0).reshape(4, 4)
print("product", (square @ square).sum())
print("transform", cupy.fft.fft(square).real[:, 0].round().sum())
print("random", cupy.random.RandomState(1).rand(4))
print("factor", cupy.linalg.cholesky(cupy.eye(4) * 9).sum())
print("sparse", (sparse.csr_matrix(square) @ square).sum())
