"""What makes a drop-in a placeholder: a last line of text, with the command that replaces it.

The loader ignores what follows an ELF file's contents. src/search/explain.cpp reads the line too.
"""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

LOCAL_VERSION = "cudashim"
_MARK = b"\ncudashim placeholder: "
_LONGEST = 512


def marked(drop_in: bytes, command: str) -> bytes:
    line = (_MARK + command.encode(errors="replace"))[: _LONGEST - 1]
    return drop_in + line + b"\n"


def command_in(path: Path) -> str:
    """Empty if the file is no placeholder."""
    try:
        with path.open("rb") as file:
            file.seek(-_LONGEST, os.SEEK_END)
            return file.read().partition(_MARK)[2].decode(errors="replace").strip()
    except OSError:
        return ""


def reinstall_command(pip: str, wheels: Iterable[tuple[str, str]]) -> str:
    """For names and versions. `==` would also match the placeholder's version; `===` does not."""
    pins = [f"{name}==={version}" for name, version in wheels]
    return f"{pip} install --force-reinstall --no-deps {shlex.join(pins)}"
