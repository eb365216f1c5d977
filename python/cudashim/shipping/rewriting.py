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


def hashed_copy(shim: Path, version_node: str, folder: Path) -> HashedShim:
    """Without the hash, the first package's copy would serve every package in the process."""
    digest = hashlib.sha256(shim.read_bytes()).hexdigest()[:8]
    copy = folder / shim.name.replace(".so", f"-{digest}.so", 1)
    return HashedShim(copy, version_node, renamed_copy(shim, copy.name, copy))


def renamed_copy(shim: Path, soname: str, copy: Path) -> Binary:
    shutil.copyfile(shim, copy)
    if _read(copy).soname != soname:
        _patchelf(copy, "--set-soname", soname)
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
