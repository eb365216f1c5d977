"""Changing ELF files: patchelf for the names, and the version needs, which it cannot change."""

import hashlib
import os
import shutil
import struct
import subprocess
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.hash import ELFHashTable

from ..errors import UserError
from .binaries import Binary, read_binary, string_table
from .large_libraries import LARGE, relink


@dataclass(frozen=True)
class HashedShim:
    path: Path  # Its name is its SONAME.
    version_node: str
    binary: Binary
    links: tuple["HashedShim", ...]

    def with_brought(self) -> list["HashedShim"]:
        return [self, *(each for link in self.links for each in link.with_brought())]


def hashed_copy(
    shim: Path, version_node: str, links: Mapping[str, HashedShim], folder: Path
) -> HashedShim:
    """Without the hash, the first package's copy would serve every package in the process.

    `links` take the place of the needs that are their keys. The hash covers theirs.
    """
    needs = {need: link.path.name for need, link in links.items()}
    digest = hashlib.sha256(shim.read_bytes() + " ".join(needs.values()).encode()).hexdigest()[:8]
    copy = folder / shim.name.replace(".so", f"-{digest}.so", 1)
    binary = relinked_copy(shim, copy, copy.name, needs)
    return HashedShim(copy, version_node, binary, tuple(links.values()))


def relinked_copy(
    shim: Path,
    copy: Path,
    soname: str = "",
    needs: Mapping[str, str | None] | None = None,
    run_path: Sequence[str] = (),
) -> Binary:
    """`needs` maps a need to its new name, or to None to remove it. One that it lacks is added.

    A shim imports nothing from the shims that it needs, so it has no version needs to rename.
    """
    shutil.copyfile(shim, copy)
    binary = _read(copy)
    # One change at a time: some releases of patchelf spoil a file when they make several at once.
    if soname and soname != binary.soname:
        _patchelf(copy, "--set-soname", soname)
    for old, new in (needs or {}).items():
        if old not in binary.needs and new:
            _patchelf(copy, "--add-needed", new)
        elif old in binary.needs and not new:
            _patchelf(copy, "--remove-needed", old)
        elif new and new != old:
            _patchelf(copy, "--replace-needed", old, new)
    if run_path and (joined := ":".join(dict.fromkeys(run_path))) != binary.run_path:
        _patchelf(copy, "--force-rpath", "--set-rpath", joined)
    return _read(copy)


def link_to_shims(
    path: Path, binary: Binary, shims: Mapping[str, HashedShim], shim_folders: Sequence[str]
) -> Binary:
    """Makes the file at `path` need `shims` in place of their keys, and look in those folders.

    Returns the file as it reads afterwards.
    """
    folders = [folder for folder in binary.run_path.split(":") if folder]
    run_path = ":".join(dict.fromkeys([*shim_folders, *folders]))
    nodes = {shim.path.name: shim.version_node for shim in shims.values()}
    renamed = {need: shim.path.name for need, shim in shims.items()}
    if path.stat().st_size > LARGE and relink(path, renamed, nodes, run_path):
        return _read(path)
    # patchelf has no way to add a string. So the new versions' names ride in at the end of the run
    # path, and are then cut off from it.
    riders = sorted(set(filter(None, nodes.values())))
    carrier = ":".join([run_path, *riders])
    options = [
        word for need, shim in shims.items() for word in ("--replace-needed", need, shim.path.name)
    ]
    # A RUNPATH would cut a binary that had none off from the RPATHs of those that load it.
    if binary.is_rpath or not binary.run_path:
        options.append("--force-rpath")
    _patchelf(path, *options, "--set-rpath", carrier)

    needs = _read(path).version_needs
    table_offset, table = string_table(path)
    at = table.rindex(os.fsencode(carrier) + b"\0") + len(os.fsencode(run_path))
    places = {}
    with path.open("r+b") as file:
        for rider in riders:
            os.pwrite(file.fileno(), b"\0", table_offset + at)
            places[rider] = at + 1
            at += 1 + len(rider)
        for need in needs:
            if node := nodes.get(need.file):
                os.pwrite(
                    file.fileno(), struct.pack("<I", ELFHashTable.elf_hash(node)), need.offset
                )
                os.pwrite(file.fileno(), struct.pack("<I", places[node]), need.offset + 8)
    return _read(path)


def _read(path: Path) -> Binary:
    binary = read_binary(path)
    assert binary is not None
    return binary


def find_patchelf() -> str:
    # Ours first: the one that pip installed beside us is of a release that is known to work.
    program = shutil.which("patchelf", path=sysconfig.get_path("scripts")) or shutil.which(
        "patchelf"
    )
    if program is None:
        raise UserError("patchelf is not installed (pip install patchelf)")
    return program


def _patchelf(path: Path, *options: str) -> None:
    program = find_patchelf()
    done = subprocess.run(
        [program, *options, path], capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        raise UserError(f"patchelf failed: {done.stderr.strip()}")
