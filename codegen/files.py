"""Reading users' text files, and writing output so that it is whole or not there."""

import atexit
import codecs
import contextlib
import functools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from .errors import UserError
from .interrupts import uninterrupted


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, however an editor saved it."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    if len(data) > limit:
        raise UserError(f"{path}: larger than the limit of {limit // 1024} KiB")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_text(path: Path, text: str) -> None:
    """Replaces the file in one step, and leaves an equal one alone so that nothing is rebuilt."""
    data = text.encode()
    if path.is_file() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A temporary folder from which a rename to `path` works. `path`'s parents need not exist."""
    home = next(folder for folder in (path.absolute(), *path.absolute().parents) if folder.is_dir())
    scratch = home / f".cudashim-{os.urandom(8).hex()}"
    clear = functools.partial(shutil.rmtree, scratch, ignore_errors=True)
    atexit.register(clear)  # A signal can also come as the folder is made, or as it is cleared.
    try:
        scratch.mkdir(mode=0o700)
        yield scratch
    finally:
        clear()
        atexit.unregister(clear)


@contextlib.contextmanager
def output_folder(path: Path, marker: str) -> Iterator[Path]:
    """Gives a folder to fill, whose contents appear at `path` only if all goes well.

    An earlier output, known by the file `marker`, is updated. What else it holds stays.
    """
    if path.exists() and not path.is_dir():
        raise UserError(f"{path} is a file; the output is a folder")
    if path.is_dir() and any(path.iterdir()) and not (path / marker).exists():
        raise UserError(f"{path} holds other files; give a new or empty folder")
    with scratch_beside(path) as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        old.mkdir()
        (new / marker).write_text("cudashim wrote this folder, and may replace what it wrote.\n")
        yield new
        # Stopped half-way, this would clear the earlier output away with the scratch folder.
        with uninterrupted():
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                new.rename(path)
                return
            for entry in sorted(new.iterdir()):
                if os.path.lexists(path / entry.name):
                    (path / entry.name).rename(old / entry.name)
                entry.rename(path / entry.name)
