"""A kernel's faults are found and named, also those that a card hides."""

import re

import pytest

from support import build
from support.simulating import cuda_program, simulate

pytestmark = build.native_only


def run_case(machine, name, options=""):
    program = cuda_program(build.PROGRAMS / "faulty_kernels.cu", "-arch=sm_80", "-lineinfo")
    done = simulate(machine, "a100", program, name, compute="1GiB", options=options, check=False)
    return done.returncode, done.stdout, re.sub(r"0x\w+", "0x", done.stderr)


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        (
            "past_the_end",
            700,
            "faulty_kernels.cu:8, thread (63,0,0) of block (0,0,0): an invalid write of 4 bytes"
            " at 0x, 0 bytes past the end of an allocation of 256 bytes",
        ),
        ("freed", 700, "freed"),
        ("misaligned", 716, "a misaligned write of 4 bytes"),
        ("shared", 700, "at offset 128 of shared memory, which has 128 bytes"),
        ("asserts", 710, "thread (5,0,0) of block (0,0,0): Assertion `values[threadIdx.x] != 0"),
        ("waits", 702, "waited for 5 seconds for memory that nothing changes"),
    ],
)
def test_a_fault_gives_the_cards_sticky_error_and_says_where(machine, name, code, message):
    status, statuses, said = run_case(machine, name)
    assert statuses == f"0 {code} {code}"
    assert status == (0 if name == "asserts" else 1)  # The program itself exits with 0.
    at_once, _, in_the_summary = said.partition("  fault: ")
    assert message in at_once
    assert message in in_the_summary


def test_a_fault_that_no_call_reports_fails_the_run(machine):
    status, _, said = run_case(machine, "unasked")
    assert status == 1
    assert "error: a kernel failed" in said


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("races", "a race in shared memory: it"),
        ("different_values", "a race in shared memory: it writes"),
        ("unwritten", "a read of memory that was never written, at 0x"),
    ],
)
def test_check_races_finds_what_gives_no_error(machine, name, message):
    assert run_case(machine, name)[:2] == (0, "0 0 0")
    status, statuses, said = run_case(machine, name, "--check races")
    assert (status, statuses) == (1, "0 0 0")
    assert message in said


@pytest.mark.parametrize("name", ["same_value", "proper"])
def test_check_races_lets_common_safe_ways_of_sharing_pass(machine, name):
    assert run_case(machine, name, "--check races")[:2] == (0, "0 0 0")


def test_a_texture_fails_the_launch_by_name_unless_lenient(machine):
    status, statuses, said = run_case(machine, "texture")
    assert (status, statuses) == (1, "801 0 0")
    assert "samples needs the instruction tex.1d.v4.s32.s32" in said
    assert run_case(machine, "texture", "--lenient")[:2] == (0, "0 0 0")
