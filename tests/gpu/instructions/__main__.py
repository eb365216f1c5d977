"""Runs each form of an instruction on the first card, and prints those that differ from the manual.

It needs only a driver. With --ptx it prints the kernels instead.
"""

import ctypes
import math
import random
import sys
from array import array

from bits import bit_forms
from comparisons import comparison_forms
from conversions import conversion_forms
from floats import float_forms
from integers import integer_forms
from values import decode, samples, width
from video import video_forms

THREADS = 150  # The last warp is not whole.


def all_forms(architecture):
    families = (
        integer_forms,
        video_forms,
        bit_forms,
        float_forms,
        comparison_forms,
        conversion_forms,
    )
    return [each for family in families for each in family() if each.architecture <= architecture]


def kernel(number, form):
    """Each thread has five words: its sources, and its result."""
    lines = []
    for index, (name, kind) in enumerate(
        [*zip("abce", form.sources, strict=False), ("d", form.result)]
    ):
        size = max(width(kind), 16)
        lines.append(f".reg .{'pred' if kind == 'pred' else f'b{size}'} {name};")
        if name != "d":
            lines.append(
                f"ld.global.b{size} {'bit' if kind == 'pred' else name}, [own+{8 * index}];"
            )
            lines += [f"setp.ne.b16 {name}, bit, 0;"] * (kind == "pred")
    last = (
        "selp.b16 bit, 1, 0, d; st.global.b16 [own+32], bit"
        if kind == "pred"
        else f"st.global.b{size} [own+32], d"
    )
    return f""".visible .entry form{number}(.param .u64 words) {{
      .reg .b64 own; .reg .b32 thread; .reg .b16 bit;
      ld.param.u64 own, [words]; mov.u32 thread, %tid.x; mad.wide.u32 own, thread, 40, own;
      {" ".join(lines)} {form.text}; {last};
    }}"""


def module_for(forms, architecture):
    heading = f".version 8.1\n.target sm_{architecture}\n.address_size 64"
    return "\n".join([heading, *(kernel(number, each) for number, each in enumerate(forms))])


def agrees(form, kind, value, expected):
    if isinstance(value, tuple):
        return all(agrees(form, kind[:-2], *pair) for pair in zip(value, expected, strict=True))
    if not isinstance(value, float):
        return value == decode(kind, int(expected))
    if form.tolerance:
        return math.isclose(value, expected, rel_tol=form.tolerance, abs_tol=form.tolerance)
    return value.hex() == float(expected).hex()  # All NaNs are one, and the two zeros are two.


def call(name, *arguments):
    status = getattr(driver, name)(*arguments)
    assert status == 0, f"{name}: {status}"


def result_of(name, *arguments):
    result = ctypes.c_size_t()
    call(name, ctypes.byref(result), *arguments)
    return result


def differences(form, function, memory):
    seeded, words = random.Random(form.text), array("Q", [0] * 5 * THREADS)
    for index, kind in enumerate(form.sources):
        words[index::5] = array("Q", [samples(kind, seeded) for _ in range(THREADS)])
    host, size = ctypes.c_size_t(words.buffer_info()[0]), ctypes.c_size_t(40 * THREADS)
    call("cuMemcpyHtoD_v2", memory, host, size)
    call(
        "cuLaunchKernel",
        function,
        1,
        1,
        1,
        THREADS,
        1,
        1,
        0,
        None,
        ctypes.pointer(ctypes.pointer(memory)),
        None,
    )
    call("cuMemcpyDtoH_v2", host, memory, size)
    compared = 0
    for first in range(0, len(words), 5):
        sources = [
            decode(*each) for each in zip(form.sources, words[first : first + 4], strict=False)
        ]
        value, expected = decode(form.result, words[first + 4]), form.reference(*sources)
        compared += expected is not None
        if expected is not None and not agrees(form, form.result, value, expected):
            yield f"{form.text}: {sources} give {value}, not {expected}"
    assert compared > 3, form.text


if sys.argv[1:] == ["--ptx"]:
    print(module_for(all_forms(90), 90))
    sys.exit()
driver = ctypes.CDLL("libcuda.so.1")
call("cuInit", 0)
call("cuCtxSetCurrent", result_of("cuDevicePrimaryCtxRetain", 0))
major, minor = (result_of("cuDeviceGetAttribute", each, 0).value for each in (75, 76))
architecture = min(10 * major + minor, 90)
forms = all_forms(architecture)
module = result_of("cuModuleLoadData", module_for(forms, architecture).encode())
memory = result_of("cuMemAlloc_v2", ctypes.c_size_t(40 * THREADS))
for number, form in enumerate(forms):
    function = result_of("cuModuleGetFunction", module, f"form{number}".encode())
    if difference := next(differences(form, function, memory), None):
        print(difference)
print(len(forms), "forms")
