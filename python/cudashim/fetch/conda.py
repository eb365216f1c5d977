"""The compiler of CUDA 12, from conda-forge. NVIDIA's wheels have only a part of it."""

import json
import os
import platform
import sys
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from packaging.version import Version

from ..errors import UserError
from .download import Download
from .wheel_members import safe

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_CHANNEL = "https://conda.anaconda.org/conda-forge"
_SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
_COMPILER = "cuda-nvcc-tools"
_PARTS = ("cuda-nvvm-tools", "cuda-crt-tools")  # Packages of their own from CUDA 12.2 on.
_WANTED = ("bin/", "nvvm/bin/", "nvvm/libdevice/")


def extract_compiler(start: Callable[[str], Download], version: Version, output: Path) -> None:
    """Of `version`, or else the newest of that CUDA release. `start` begins a URL's download."""
    channel = os.environ.get("CUDASHIM_CONDA_CHANNEL") or _CHANNEL
    folder = f"{channel.rstrip('/')}/{_SUBDIRS[platform.machine()]}"
    index = start(f"{folder}/repodata.json.zst")
    records = _read_index(index)
    chosen = [_best_build(records, _COMPILER, version, index.name)]
    compiler = records[chosen[0]]
    needs = [need.split()[0] for need in compiler.get("depends", [])]
    for name in (part for part in _PARTS if part in needs):
        chosen.append(_best_build(records, name, Version(compiler["version"]), index.name))
    for file in chosen:
        _extract(start(f"{folder}/{file}"), records[file]["sha256"], output)


def _best_build(records: dict[str, dict[str, Any]], name: str, wanted: Version, index: str) -> str:
    builds = []
    for file, record in records.items():
        version = Version(record["version"])
        if record["name"] == name and version.release[:2] == wanted.release[:2]:
            builds.append((version == wanted, version, record.get("build_number", 0), file))
    if not builds:
        raise UserError(f"{index} lists no {name} {wanted.major}.{wanted.minor}")
    return max(builds)[-1]


def _read_index(index: Download) -> dict[str, dict[str, Any]]:
    def only_ours(table: dict[str, Any]) -> dict[str, Any] | None:
        """The others would take gigabytes."""
        is_package = "build" in table and "name" in table
        return None if is_package and table["name"] not in (_COMPILER, *_PARTS) else table

    index.discard()  # It changes by the hour, so an earlier run's part would not fit.
    index.folder.mkdir()
    try:
        with zstd.open(index.whole({})) as file:
            packages = json.load(file, object_hook=only_ours)["packages.conda"]
    except (zstd.ZstdError, EOFError, ValueError, KeyError, TypeError) as error:
        raise index.damaged(repr(error)) from error
    return {file: record for file, record in packages.items() if record and "sha256" in record}


def _extract(download: Download, sha256: str, output: Path) -> None:
    """A .conda file is a zip archive that holds a compressed tar archive."""
    try:
        with zipfile.ZipFile(download.whole({"sha256": sha256})) as package:
            inner = next((name for name in package.namelist() if name.startswith("pkg-")), "pkg")
            with zstd.open(package.open(inner)) as file, tarfile.open(None, "r|", file) as archive:
                for member in archive:
                    source = archive.extractfile(member) if member.isfile() else None
                    if source and member.name.startswith(_WANTED):
                        path = output / safe(member.name)
                        path.parent.mkdir(parents=True, exist_ok=True)
                        path.write_bytes(source.read())
                        path.chmod(member.mode & 0o755)
    except (zipfile.BadZipFile, tarfile.TarError, zstd.ZstdError, KeyError, ValueError) as error:
        raise download.damaged(str(error)) from error
