"""A folder that a command fills. A second run replaces what the first wrote, and nothing else."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from .errors import UserError
from .files import scratch_beside
from .interrupts import uninterrupted

_NOTICE = "cudashim wrote this folder, and may replace what it wrote.\n"


@contextlib.contextmanager
def output_folder(path: Path, marker: str, clears: tuple[str, ...] = ()) -> Iterator[Path]:
    """Gives a folder to fill, whose contents appear at `path` only if all goes well.

    The file `marker` lists what was written. Where an earlier output has no such list, all that is
    under the folders `clears` is taken to be ours.
    """
    if path.exists() and not path.is_dir():
        raise UserError(f"{path} is a file; the output is a folder")
    if path.is_dir() and any(path.iterdir()) and not (path / marker).exists():
        raise UserError(f"{path} holds other files; give a new or empty folder")
    with scratch_beside(path) as scratch:
        new = scratch / "new"
        new.mkdir()
        yield new
        (new / marker).write_text(_NOTICE + json.dumps([marker, *_entries(new)], indent=0) + "\n")
        ours = _written_before(path, marker, new, clears)
        _refuse_to_overwrite(path, new, ours)
        # Stopped half-way, this would leave a mixture of the two outputs.
        with uninterrupted():
            if path.exists():
                _update(path, new, ours)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                new.rename(path)


def _entries(root: Path) -> list[str]:
    """Each folder comes before what it holds. Links are not followed."""
    found = (Path(home, name) for home, dirs, files in os.walk(root) for name in (*dirs, *files))
    return sorted(entry.relative_to(root).as_posix() for entry in found)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _written_before(path: Path, marker: str, new: Path, clears: tuple[str, ...]) -> set[str]:
    if not (path / marker).exists():
        return set()
    present = set(_entries(path))
    with contextlib.suppress(ValueError, TypeError):
        return present.intersection(json.loads((path / marker).read_text().removeprefix(_NOTICE)))
    cleared = {name for name in present if name.partition("/")[0] in clears}
    return cleared | present.intersection(_entries(new))


def _refuse_to_overwrite(path: Path, new: Path, ours: set[str]) -> None:
    written = set(_entries(new))
    files = {name for name in written if not _is_folder(new / name)}
    for name in (name for name in _entries(path) if name not in ours):
        is_shared_folder = name not in files and _is_folder(path / name)
        is_under_a_file = any(parent.as_posix() in files for parent in Path(name).parents)
        if (name in written and not is_shared_folder) or is_under_a_file:
            raise UserError(f"{path / name} is not cudashim's and is in the way; move it")


def _update(path: Path, new: Path, ours: set[str]) -> None:
    for old in (path / name for name in sorted(ours, reverse=True)):
        if not _is_folder(old):
            old.unlink()
        elif not any(old.iterdir()):
            old.rmdir()
    for name in _entries(new):
        if _is_folder(new / name):
            (path / name).mkdir(exist_ok=True)
        else:
            (new / name).rename(path / name)
