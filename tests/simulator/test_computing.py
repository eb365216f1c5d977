"""Kernels give the values that a card gives."""

import json
import platform
import shutil
import sys

import pytest

from support import build, nvidia, random_kernels
from support.simulating import computing_program, cuda_program, in_python, simulate

pytestmark = build.native_only

INSTRUCTIONS = build.ROOT / "tests/gpu/instructions"
PRINTED = "printed  1.50 -1099511627776 a 0x21\n"
# "" is the widest that the processor has.
VECTORS = (
    ["", "sse2", pytest.param("avx2", marks=pytest.mark.exhaustive)]
    if platform.machine() == "x86_64"
    else [""]
)
# `add(a, b, to)` adds four words of a and b.
ADD = """
        import struct
        adder = result(driver.cuModuleGetFunction, module('''.address_size 64
            .entry add(.param .u64 a, .param .u64 b, .param .u64 to) {
              .reg .b64 at, p; .reg .b32 x, y;
              mov.u32 x, %tid.x; mul.wide.u32 at, x, 4;
              ld.param.u64 p, [a]; add.u64 p, p, at; ld.global.u32 x, [p];
              ld.param.u64 p, [b]; add.u64 p, p, at; ld.global.u32 y, [p];
              ld.param.u64 p, [to]; add.u64 p, p, at; add.u32 x, x, y; st.global.u32 [p], x;
            }'''), b"add")
        def add(*addresses):
            pointers = [ctypes.pointer(ctypes.c_size_t(each)) for each in addresses]
            arguments = (ctypes.POINTER(ctypes.c_size_t) * 3)(*pointers)
            return driver.cuLaunchKernel(adder, 1, 1, 1, 4, 1, 1, 0, 0, arguments, 0)
"""


@pytest.mark.parametrize("vectors", VECTORS)
def test_each_form_of_an_instruction_gives_what_the_manual_says(machine, vectors):
    done = simulate(
        machine,
        "h100",
        sys.executable,
        "-B",
        INSTRUCTIONS,
        compute="1GiB",
        CUDASHIM_VECTORS=vectors,
    )
    *differences, last = done.stdout.splitlines()
    assert differences == []
    assert int(last.split()[0]) > 1050


@pytest.mark.exhaustive
def test_nvidias_assembler_takes_each_of_those_forms(tmp_path):
    (tmp_path / "all.ptx").write_text(build.run(sys.executable, INSTRUCTIONS, "--ptx").stdout)
    build.run(nvidia.toolkit() / "bin/ptxas", "-arch=sm_90", "all.ptx", cwd=tmp_path)
    assert (tmp_path / "elf.o").stat().st_size > 100_000


@pytest.mark.parametrize("vectors", VECTORS)
def test_kernels_that_check_themselves(machine, vectors):
    done = simulate(machine, "a100", computing_program(), compute="1GiB", CUDASHIM_VECTORS=vectors)
    assert done.stdout == PRINTED
    assert done.stderr.endswith("; 16 kernels were computed.\n")


@pytest.mark.exhaustive
def test_kernels_that_check_themselves_without_optimisation(machine):
    assert simulate(machine, "a100", computing_program("-G"), compute="1GiB").stdout == PRINTED


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(1, 12))]
)
def test_random_kernels_give_the_same_bits_as_on_the_host(machine, tmp_path, seed):
    (tmp_path / "random.cu").write_text(random_kernels.source(seed, 25))
    program = cuda_program(
        tmp_path / "random.cu",
        "-arch=compute_80",
        "-fmad=false",
        "-Xcompiler=-ffp-contract=off",
        *["-G"] * (seed % 4 == 3),
    )
    assert simulate(machine, "a100", program, compute="1GiB").stdout == "2500"


def test_bulk_copies_are_waited_for_and_checked(machine):
    program = cuda_program(build.PROGRAMS / "bulk_copies.cu", "-arch=sm_90")
    for options in ("", "--check races"):
        assert simulate(machine, "h100", program, compute="1GiB", options=options).stdout == "0"
    done = simulate(machine, "h100", program, "too far", compute="1GiB", check=False)
    assert "an invalid read of 512 bytes" in done.stderr


def words_from(machine, ptx, threads, launches=1):
    """What the kernel `k` leaves for each of its threads, in the array that it gets."""
    code = f"""
        kernel = result(driver.cuModuleGetFunction, module({ptx!r}), b"k")
        to, words = result(runtime.cudaMalloc, {4 * threads}), (ctypes.c_uint * {threads})()
        arguments = ctypes.pointer(ctypes.pointer(ctypes.c_size_t(to)))
        [driver.cuLaunchKernel(kernel, 1, 1, 1, {threads}, 1, 1, 0, 0, arguments, 0) for _ in range({launches})]
        runtime.cudaMemcpy(words, to, {4 * threads}, 4)
        list(words)
    """
    return in_python(machine, code, compute="1GiB")[0]


def test_the_old_vote_and_shuffle_are_among_the_lanes_that_get_there(machine):
    ptx = """.entry k(.param .u64 to) {
      .reg .b64 p; .reg .b32 t, x, y; .reg .pred odd, stays;
      mov.u32 t, %tid.x; mov.u32 y, 0;
      and.b32 x, t, 1; setp.ne.u32 odd, x, 0; setp.lt.u32 stays, t, 4;
      @!stays bra done;
      vote.ballot.b32 x, odd; shfl.bfly.b32 y, t, 1, 31;
      done: mad.lo.u32 x, x, 100, y;
      ld.param.u64 p, [to]; mad.wide.u32 p, t, 4, p; st.global.u32 [p], x;
    }"""
    assert words_from(machine, ptx, 6) == [1001, 1000, 1003, 1002, 0, 100]


def test_a_global_variable_within_a_function_is_its_own_and_outlives_a_launch(machine):
    ptx = """.global .u32 count = 5000;
    .func (.reg .b32 x) other() { .const .u32 count = 700; ld.const.u32 x, [count]; }
    .entry k(.param .u64 to) {
      .global .u32 count = 10; .reg .b64 p; .reg .b32 x, y;
      atom.global.add.u32 x, [count], 1; call (y), other; add.u32 x, x, y;
      ld.param.u64 p, [to]; st.global.u32 [p], x;
    }"""
    assert words_from(machine, ptx, 1, launches=3) == [712]


def test_only_what_comes_of_unknown_bytes_is_unknown(machine):
    code = f"""{ADD}
        a, b, to = device_text("a" * 16), device_text("\\1" * 16), device_text("-" * 16)
        cublas.cublasCscal_v2(result(cublas.cublasCreate_v2), 1, b"12345678", a, 1)
        runtime.cudaMemcpy(a, b"a" * 8, 8, 4), runtime.cudaMemset(b, 1, 16)
        [add(a, b, to), read(to, 8), read(to + 8, 4), read(b, 2)]
    """
    seen, said = in_python(machine, code, status=1, compute="1GiB")
    assert seen == [0, "bbbbbbbb", 801, "\1\1"]
    assert "skipped cublasCscal, so the result" in said


def test_a_kernel_whose_memory_is_past_the_budget_is_skipped(machine):
    code = f"""{ADD}
        small, large = device_text("0" * 16), result(runtime.cudaMalloc, 9 << 20)
        [add(small, small, small), read(small, 2), add(small, small, large), read(large, 2)]
    """
    seen, said = in_python(machine, code, status=1, compute="8MiB", options="--report r.json")
    assert seen == [0, "``", 0, 801]
    assert "add is skipped, since its memory is past what --compute allows" in said
    report = json.loads((machine.home / "r.json").read_text())
    assert (report["kernels"], report["computed_kernels"]) == ({"add": 2}, {"add": 1})


def test_a_graph_computes_each_time_that_it_runs(machine):
    code = f"""{ADD.replace("0, 0, arguments", "0, stream, arguments")}
        a, b = device_text("a" * 16), device_text("\\1" * 16)
        stream, graph = result(runtime.cudaStreamCreate), ctypes.c_size_t()
        runtime.cudaStreamBeginCapture(stream, 2), add(a, b, a)
        runtime.cudaStreamEndCapture(stream, ctypes.byref(graph))
        ready = result(runtime.cudaGraphInstantiate, graph, 0)
        [read(a, 1), *(runtime.cudaGraphLaunch(ready, stream) or read(a, 1) for _ in "12")]
    """
    assert in_python(machine, code, compute="1GiB")[0] == ["a", "b", "c"]


def test_a_kernel_without_ptx_is_skipped_and_the_cure_is_named(machine):
    program = cuda_program(
        build.PROGRAMS / "faulty_kernels.cu", "-gencode=arch=compute_80,code=sm_80"
    )
    done = simulate(machine, "a100", program, "past_the_end", compute="1GiB")
    assert "build them with -arch=sm_80, which adds PTX" in done.stderr
    assert done.stderr.endswith("1 kernel was skipped.\n")


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("add.u32 x, x, 1;", 218, "x is not declared"),
        ("bra away;", 218, "there is no label away"),
        (
            ".reg .b32 x; add.odd.u32 x, x, 1;",
            801,
            "needs the instruction add.odd.u32, which is not",
        ),
        (".reg .b32 x; add.u32 x, x;", 801, "needs the instruction add.u32"),
        (".local .b8 large[600000];", 801, "more than 524288 bytes of local memory"),
    ],
)
def test_what_cannot_be_decoded_fails_by_name_before_it_starts(machine, body, status, message):
    code = f"""
        broken = result(driver.cuModuleGetFunction, module(".entry k() {{ {body} }}"), b"k")
        [launch(), driver.cuLaunchKernel(broken, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0)]
    """
    done = simulate(
        machine,
        "t4",
        sys.executable,
        build.PROGRAMS / "cuda_calls.py",
        code,
        compute="1GiB",
        check=False,
    )
    assert (done.stdout, done.returncode) == (f"[0, {status}]\n", 1)
    assert message in done.stderr


def test_the_examples_test_passes_and_finds_an_index_that_is_off_by_one(machine):
    source = shutil.copy(
        build.ROOT / "examples/simulator/smooth_test.cu", machine.home / "right.cu"
    )
    (machine.home / "wrong.cu").write_text(source.read_text().replace("i + 1 < count", "i < count"))
    for name, status in (("right.cu", 0), ("wrong.cu", 1)):
        program = cuda_program(
            machine.home / name, "-arch=compute_75", "-lineinfo", "-lgtest_main", "-lgtest"
        )
        done = simulate(machine, "t4", program, compute="2GiB", check=False)
        assert done.returncode == status
    assert (
        "wrong.cu:10, thread (231,0,0) of block (3,0,0): an invalid read of 4 bytes" in done.stderr
    )
