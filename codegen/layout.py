"""Where things are. The data is beside `codegen/`, in a checkout and in the installed package."""

import os
from pathlib import Path

ROOT = Path(__file__).absolute().parent.parent
STUBS = ROOT / "stubs"
TEMPLATES = ROOT / "templates"
STANDINS = ROOT / "codegen" / "standins"

CUDA_MAJORS = (11, 12, 13)
SYSTEMS = ("linux", "windows")


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("CUDASHIM_CACHE") or Path(base) / "cudashim").absolute()


def shim_folder(cuda: int, form: str = "private", lib: Path = ROOT / "lib" / "cudashim") -> Path:
    """In the installed package, which holds the built shims."""
    return lib / f"cuda{cuda}" / ("dropin" if form == "dropin" else "")
