"""JAX, which reaches the libraries through stubs of its own."""

import os

os.environ |= {"JAX_PLATFORMS": "cuda", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}

import jax
import jax.numpy as jnp

square = jnp.arange(16.0).reshape(4, 4)
print("product", (square @ square).sum())
print(
    "convolution", jax.lax.conv(square[None, None], jnp.ones((2, 1, 2, 2)), (1, 1), "VALID").sum()
)
print("transform", jnp.fft.fft(square).real[:, 0].round().sum())
print("factor", jnp.linalg.cholesky(jnp.eye(4) * 9).sum())
