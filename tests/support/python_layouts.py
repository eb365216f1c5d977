"""Random layouts of Python and copies of NVIDIA's wheel, to compare the search with `import`."""

import ast
import functools
import random
from dataclasses import dataclass

from . import build
from .loader_layouts import copy

# It prints where the runtime is to `import`, and then to the shim.
SCRIPT = """
import ctypes, os, sys
exec(sys.argv[3])
try:
    import nvidia
    folders = [os.path.join(folder, "cu13", "lib") for folder in nvidia.__path__]
except ImportError:
    folders = []
sys.stdout.write((folders + ["100"])[0] + "\\n")
sys.stdout.flush()
opener = ctypes.CDLL if sys.argv[2] == "lock-released" else ctypes.PyDLL
opener(sys.argv[1]).run(sys.argv[2] == "other-thread")
"""
CALLER = r"""
#include <pthread.h>
#include <stdio.h>
int cudaDeviceSynchronize(void);
static void* call(void* unused) {
  const int answer = cudaDeviceSynchronize();
  if (answer != 0) printf("%d\n", answer);
  return fflush(stdout), unused;
}
void run(int in_other_thread) {
  pthread_t thread;
  if (!in_other_thread) call(0);
  else if (pthread_create(&thread, 0, call, 0) == 0) pthread_join(thread, 0);
}
"""
_FACTS = """
import os, site, sys
own = {os.path.realpath(p) for p in sys.path if p.endswith("-packages") and os.path.isdir(p)}
own = sorted(own)
print([sys.prefix, own, os.path.relpath(site.USER_SITE, site.USER_BASE),
       hasattr(sys, "pypy_version_info")])
"""


@dataclass(frozen=True)
class Python:
    program: str
    prefix: str
    sites: tuple
    site_in_prefix: str  # Of the user's folder or a virtual environment.
    is_pypy: bool


@functools.cache
def describe(program):
    prefix, sites, *others = ast.literal_eval(build.run(program, "-s", "-E", "-c", _FACTS).stdout)
    return Python(str(program), prefix, tuple(sites), *others)


def caller(form):
    return build.shared_library(CALLER, "libcaller.so", *build.link(form, "cudart"))


def compare(machine, python, seed):
    """Whether Python could import the wheel. The shim must agree, and on the same copy."""
    chooser = random.Random(seed)

    def chance(probability):
        return chooser.random() < probability

    how = chooser.choice(["lock-released", "lock-held", "other-thread"])
    how = "lock-released" if python.is_pypy else how
    # Otherwise the search goes by the files, and docs/search.md says what it then cannot see.
    is_preloaded = chance(0.25)
    reads_path = not python.is_pypy and not is_preloaded
    is_namespace = chance(0.6)

    def maybe_install(folder):
        machine.outside(folder).mkdir(parents=True, exist_ok=True)
        if chance(0.3):
            machine.install(f"{folder}/nvidia/cu13/lib", copy())
            if not is_namespace:
                machine.put(f"{folder}/nvidia/__init__.py")

    machine.extra = ["--ro-bind", python.prefix, python.prefix] if python.prefix != "/usr" else []
    sites = [f"system{index}" for index in range(len(python.sites))]
    for own, real in zip(sites, python.sites, strict=True):
        machine.outside(own).mkdir(parents=True)
        machine.extra += ["--bind", machine.home / own, real]
    sites = [*sites, f".local/{python.site_in_prefix}"] if reads_path else []
    program = python.program
    if chance(0.6) or not reads_path:
        program = machine.link("any name/bin/python", python.program)
        settings = f"home = {python.program.rpartition('/')[0]}\n"
        settings += f"include-system-site-packages = {str(chance(0.5)).lower()}\n"
        machine.put("any name/pyvenv.cfg", settings.encode())
        sites.append(f"any name/{python.site_in_prefix}")
    for index, site in enumerate(sites):
        maybe_install(site)
        if chance(0.3):
            maybe_install(f"added{index}")
            machine.put(
                f"{site}/extra.pth", f"# A comment\n{machine.home}/added{index}\r\n".encode()
            )
    for folder in ["target", "relative", *(["script", "inserted"] if reads_path else [])]:
        maybe_install(folder)
    env = {"PYTHONPATH": f"{machine.home}/target:relative"} if chance(0.5) else {}
    env |= {"PYTHONNOUSERSITE": 1} if chance(0.15) else {}
    flags = [flag for flag in ["-E", "-s", "-S", "-I"] if reads_path and chance(0.15)]
    changes = [
        "sys.path.insert(0, 'inserted')",
        "sys.path.append('inserted')",
        "sys.path.reverse()",
    ]
    change = chooser.choice(changes) if reads_path and chance(0.5) else "pass"

    script = machine.put("script/main.py", SCRIPT.encode())
    module = caller(chooser.choice(build.FORMS))
    env |= {"LD_PRELOAD": module} if is_preloaded else {}
    lines = machine.output(program, "-B", *flags, script, module, how, change, **env)
    imported, found = ((machine.home / line).resolve() for line in lines)
    assert found == imported, f"seed {seed}: {program} {flags} {env} {how} {change}"
    return lines[0] != "100"
