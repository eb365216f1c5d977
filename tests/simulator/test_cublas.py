"""cuBLAS's common routines compute."""

import sys

from support import build
from support.simulating import in_python, simulate

pytestmark = build.native_only

PRODUCT = """
        import struct
        handle, one, zero = result(cublas.cublasCreate_v2), struct.pack("f", 1), bytes(4)
        gemm = lambda n, a, c: cublas.cublasSgemm_v2(handle, 0, 0, n, n, n, one, a, n, a, n, zero, c, n)
"""


def test_routines_give_numpys_results(machine):
    done = simulate(
        machine, "a100", sys.executable, build.PROGRAMS / "with_cublas.py", compute="1GiB"
    )
    assert done.stdout == ""
    assert done.stderr.endswith("; 72 kernels were computed.\n")


def test_a_product_past_the_budget_makes_only_its_result_unknown(machine):
    code = f"""{PRODUCT}
        a, c, other = result(runtime.cudaMalloc, 4 << 20), result(runtime.cudaMalloc, 4 << 20), device_text("ok")
        [runtime.cudaMemset(a, 65, 4 << 20), gemm(1024, a, c), read(c, 1), read(a, 1), read(other, 2)]
    """
    seen, said = in_python(machine, code, status=1, compute="4MiB")
    assert seen == [0, 0, 801, "A", "ok"]
    assert "; 1 kernel was skipped" in said


def test_a_product_past_the_end_of_its_matrix_is_a_fault(machine):
    code = f"{PRODUCT}        a = device_text('1234' * 8)\n        [gemm(3, a, a), runtime.cudaDeviceSynchronize()]"
    seen, said = in_python(machine, code, status=1, compute="1GiB")
    assert seen == [0, 700]
    assert "cublasSgemm: an invalid access" in said
