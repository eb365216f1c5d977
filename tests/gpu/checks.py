"""What is checked on a GPU. Each verdict starts with "ok", "skipped" or "FAILED"."""

import json
import os
import re
import subprocess
import sys

from .builds import FORMS, HERE, OF_THE_DRIVER, call

# The libraries that each script must reach through their drop-ins.
FRAMEWORKS = {
    "torch": "cuda cudart cublas cublasLt cufft cusolver cusparse cudnn nccl nvrtc cupti",
    "cupy": "cuda cublas cufft curand cusolver cusparse nvrtc",
    "jax": "cuda cudart cufft cusolver cudnn",
}


def observe(command, environment):
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=False, timeout=180
        )
    except subprocess.TimeoutExpired:
        return "timeout", "", ""
    return done.returncode, done.stdout, done.stderr


def compare(commands, environment):
    """The direct command must get a right result, and each other one print what it did."""
    seen = {label: observe(command, environment) for label, command in commands.items()}
    direct = seen["direct"]
    differing = {label: each for label, each in seen.items() if each != direct}
    if direct[0] == 0 and "result:" in direct[1] and not differing:
        return "ok"
    return f"FAILED, direct {direct}, differing {differing}"


def program(case, builder, folder, toolkit):
    for name in case.libraries:
        if name not in OF_THE_DRIVER and not builder.real(name):
            return f"skipped, as the toolkit has no {name}"
    folder.mkdir(parents=True, exist_ok=True)
    builder.compile(case, folder)
    commands = {
        form: [builder.link(case, folder, form, folder / form)] for form in ("direct", *FORMS)
    }
    if not case.starts_absent:
        # NVIDIA's own libraries, which open the driver by name, get ours.
        preload = f"LD_PRELOAD={builder.shims}/dropin/libcuda.so.1"
        commands["over the driver's drop-in"] = ["env", preload, *commands["direct"]]
    settings = {
        "CUDASHIM_PATH": str(toolkit),
        "CUDASHIM_REQUIRE": "1",
        "CUDASHIM_DISABLE": str(int(case.starts_absent)),
    }
    return compare(commands, os.environ | settings)


def framework(name, python, shims):
    """Preloaded, since a framework's own run paths would go before LD_LIBRARY_PATH."""
    if observe([python, "-c", f"import {name}"], os.environ)[0]:
        return f"skipped, as {python} has no {name}; give --python"
    script = HERE / "frameworks" / f"use_{name}.py"
    direct = call(python, script)
    preload = ":".join(map(str, sorted(shims.glob("dropin/*.so"))))
    *ours, reached = call(
        "env",
        f"LD_PRELOAD={preload}",
        "CUDASHIM_REQUIRE=1",
        python,
        HERE / "frameworks/reached.py",
        script,
    ).splitlines()
    if ours != direct.splitlines():
        return f"FAILED, direct {direct.splitlines()}, drop-ins {ours}"
    if missed := set(FRAMEWORKS[name].split()) - set(reached.split()):
        return f"FAILED, it went past the drop-ins of {sorted(missed)}"
    return f"ok, through {reached}"


def absence(lib):
    """Beside a real device, a runtime that is not installed is one line on stderr."""
    code = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).cudaDeviceSynchronize())"
    for shim in sorted(lib.glob("cuda*/libshim_cudart.so")):
        seen = _, output, errors = observe([sys.executable, "-c", code, shim], os.environ)
        if output != "0\n":
            is_told = re.fullmatch("cudashim: libcudart.* not found.*\n", errors)
            return "ok" if output == "100\n" and is_told else f"FAILED, {seen}"
    return "skipped, as the runtime of every major is installed"


def doctor():
    report = json.loads(call(sys.executable, "-m", "cudashim", "doctor", "--json", "--timeout=60"))
    machine = report["machine"]
    if not (machine["device"] and machine["kernel_module"] and machine["device_count"]):
        return f"FAILED, {machine}"
    return f"ok, with these problems: {[problem['code'] for problem in report['problems']]}"
