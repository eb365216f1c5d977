"""Which of NVIDIA's wheels holds which library. The build notes it, as stubs/ is slow to read."""

import functools

from .layout import LIB

FILE_NAME = "wheels.txt"


def libraries_in(wheel: str) -> list[tuple[int, str]]:
    """Each one's CUDA major and SONAME."""
    return [(int(cuda), soname) for name, cuda, soname in _rows() if name == wheel]


def from_catalogue() -> str:
    from .catalogue import shipped

    shims = (shim for shim in shipped() if shim.variant.wheel)
    return "".join(f"{shim.variant.wheel} {shim.cuda} {shim.soname}\n" for shim in shims)


@functools.cache
def _rows() -> list[list[str]]:
    path = LIB / FILE_NAME
    return list(
        map(str.split, (path.read_text() if path.exists() else from_catalogue()).splitlines())
    )
