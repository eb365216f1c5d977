"""Runs a script, then names the preloaded drop-ins that have bound their real library."""

import ctypes
import runpy
import sys

from cudashim.codegen.description import shipped


class Api(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("load", ctypes.c_void_p),
        ("path", ctypes.CFUNCTYPE(ctypes.c_char_p)),
    )


def is_bound(name):
    get_api = getattr(ctypes.CDLL(None), f"cudashim_{name}_api", None)
    return get_api and ctypes.cast(get_api, ctypes.CFUNCTYPE(ctypes.POINTER(Api)))()[0].path()


runpy.run_path(sys.argv[1])
print(*(each.name for each in shipped().values() if is_bound(each.name)))
