"""A wheel, a folder or one binary, seen as a list of files."""

import contextlib
import csv
import os
import shutil
import stat
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm
from wheel.wheelfile import WheelError, WheelFile

from ..codegen.errors import UserError
from .binaries import MAGIC

# PyTorch with every library inside is about 5 GiB in 13,000 files.
SIZE_LIMIT = 32 << 30
MEMBER_LIMIT = 200_000
CHUNK = 1 << 20

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, WheelError, NotImplementedError, RuntimeError)


@dataclass(frozen=True)
class Member:
    name: str  # Relative, with forward slashes.
    size: int
    open: Callable[[], IO[bytes]]
    path: Path | None = None  # Where it is a file already.
    info: zipfile.ZipInfo | None = None


@dataclass(frozen=True)
class Contents:
    kind: str  # "wheel", "folder" or "binary"
    path: Path
    members: list[Member]
    dist_info: str = ""

    def progress(self, doing: str) -> Any:
        size = sum(member.size for member in self.members)
        return tqdm(
            desc=doing,
            total=size,
            unit="B",
            unit_scale=True,
            leave=False,
            disable=not sys.stderr.isatty(),
        )


@contextlib.contextmanager
def open_contents(path: Path) -> Iterator[Contents]:
    """Damage that shows only when a member is read is reported from here too."""
    if path.is_dir():
        yield Contents("folder", path, list(_walk(path)))
    elif not path.is_file():
        raise UserError(f"{path}: {'not a file or folder' if path.exists() else 'no such file'}")
    elif path.suffix == ".whl":
        try:
            with _open_wheel(path) as wheel:
                yield Contents("wheel", path, _members_of(wheel, path), wheel.dist_info_path)
        except _DAMAGE as error:
            raise UserError(f"{path}: a damaged archive: {error}") from error
    else:
        member = _file(path, path.name)
        if not is_elf(member) and not is_for_windows(member):
            raise UserError(f"{path}: not an ELF binary, a wheel or a folder")
        yield Contents("binary", path, [member])


def is_elf(member: Member) -> bool:
    with member.open() as file:
        return file.read(4) == MAGIC


def is_for_windows(member: Member) -> bool:
    if not member.name.lower().endswith((".dll", ".exe", ".pyd")):
        return False
    with member.open() as file:
        return file.read(2) == b"MZ"


def copy_out(member: Member, path: Path) -> Path:
    with member.open() as source, path.open("wb") as copy:
        shutil.copyfileobj(source, copy, CHUNK)
    return path


def _file(path: Path, name: str) -> Member:
    return Member(name, path.stat().st_size, lambda: path.open("rb"), path=path)


def _walk(root: Path) -> Iterator[Member]:
    """Regular files only. Links are not followed, and `repair` copies them as links."""

    def refuse(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(root, onerror=refuse):
        folders.sort()
        for path in (Path(folder, name) for name in sorted(files)):
            if stat.S_ISREG(path.lstat().st_mode):
                yield _file(path, path.relative_to(root).as_posix())


def _open_wheel(path: Path) -> WheelFile:
    # The limits first: opening it as a wheel reads its RECORD.
    with zipfile.ZipFile(path) as archive:
        _check(archive.infolist(), path)
    try:
        return WheelFile(path)
    except (ValueError, csv.Error) as error:
        raise WheelError(f"its RECORD cannot be read ({error})") from error


def _check(members: list[zipfile.ZipInfo], path: Path) -> None:
    if len(members) > MEMBER_LIMIT:
        raise UserError(f"{path}: has {len(members):,} members; the limit is {MEMBER_LIMIT:,}")
    if (size := sum(member.file_size for member in members)) > SIZE_LIMIT:
        raise UserError(f"{path}: unpacks to {size >> 30} GiB; the limit is {SIZE_LIMIT >> 30} GiB")
    seen = set()
    for name in (member.filename for member in members):
        parts = name.replace("\\", "/").split("/")
        if not parts[0] or parts[0].endswith(":") or ".." in parts:
            raise UserError(f"{path}: the member {name!r} leaves the archive")
        if name in seen:
            raise UserError(f"{path}: a damaged archive: it has {name!r} twice")
        seen.add(name)


def _members_of(wheel: WheelFile, path: Path) -> list[Member]:
    def member(info: zipfile.ZipInfo) -> Member:
        return Member(info.filename, info.file_size, lambda: wheel.open(info), info=info)

    for name in ("WHEEL", "METADATA"):
        if f"{wheel.dist_info_path}/{name}" not in wheel.NameToInfo:
            raise UserError(f"{path}: a damaged archive: it has no {wheel.dist_info_path}/{name}")
    return list(map(member, wheel.infolist()))
