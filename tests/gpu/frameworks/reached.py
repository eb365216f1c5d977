"""Runs a script, then names the shims in the process that have bound their real library."""

import contextlib
import ctypes
import os
import runpy
import sys
from pathlib import Path

from cudashim.catalogue import shipped


class Api(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("load", ctypes.c_void_p),
        ("path", ctypes.CFUNCTYPE(ctypes.c_char_p)),
    )


def loaded_modules():
    """Each is asked by itself, as the private shims of a package are not in the global scope."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    for path in {line[line.index("/") :] for line in lines if "/" in line and ".so" in line}:
        with contextlib.suppress(OSError):
            yield ctypes.CDLL(path, os.RTLD_NOLOAD | os.RTLD_LAZY)


def is_bound(name, module):
    get_api = getattr(module, f"cudashim_{name}_api", None)
    return get_api and ctypes.cast(get_api, ctypes.CFUNCTYPE(ctypes.POINTER(Api)))()[0].path()


runpy.run_path(sys.argv[1])
modules = list(loaded_modules())
names = dict.fromkeys(shim.name for shim in shipped())
print(*(name for name in names if any(is_bound(name, module) for module in modules)))
