"""The packages that own files, and their records: pip's and uv's, conda's and dpkg's."""

import abc
import contextlib
import hashlib
import json
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from .. import wheel_record
from ..catalogue.shim import SPARES
from ..errors import UserError
from ..placeholders.mark import LOCAL_VERSION, reinstall_command

Changes = Mapping[Path, bytes | None]  # None removes the file.


@dataclass(frozen=True)
class Owner(abc.ABC):
    name: str
    version: str
    record: Path  # The file that lists its files.
    base: Path  # What those are relative to.

    @abc.abstractmethod
    def edited_records(self, changes: Changes) -> Changes:
        """So that they are true after the changes."""

    @abc.abstractmethod
    def installer(self, with_place: bool) -> str:
        """How the command that reinstalls it begins. Packages for which it is alike share one."""

    @abc.abstractmethod
    def reinstall(self, owners: Sequence["Owner"], with_place: bool) -> str:
        """The whole command, for all of `owners`."""

    def path_of(self, name: str) -> Path:
        path = self.base / name.lstrip("/")
        return Path(os.path.realpath(path.parent), path.name)


@dataclass(frozen=True)
class Wheel(Owner):
    is_nvidias: bool = False  # It becomes a placeholder, with +cudashim on its version.

    def edited_records(self, changes: Changes) -> Changes:
        old = self.record.parent
        new = old.with_name(f"{old.stem.partition('+')[0]}+{LOCAL_VERSION}.dist-info")
        moved: dict[Path, bytes | None] = {}
        if self.is_nvidias and new != old:
            files = [file for file in old.rglob("*") if file.is_file()]
            moved = dict.fromkeys(files)
            moved |= {new / file.relative_to(old): file.read_bytes() for file in files}
            version = f"Version: {self.version}+{LOCAL_VERSION}".encode()
            metadata = (old / "METADATA").read_bytes()
            moved[new / "METADATA"] = re.sub(rb"(?m)^Version:[^\r\n]*", version, metadata, count=1)
        else:
            new = old
        rows = []
        for name, *rest in wheel_record.parse(self.record.read_bytes()):
            if name.startswith(f"{old.name}/"):
                name = new.name + name.removeprefix(old.name)
            path = self.path_of(name)
            data = changes.get(path) or moved.get(path)
            if data and any(rest):
                rows.append(wheel_record.row_for(name, data))
            elif data or path not in changes:
                rows.append([name, *rest])
        listed = {self.path_of(row[0]) for row in rows}
        for path, data in changes.items():
            if data and SPARES in path.parts and path not in listed:
                rows.append(wheel_record.row_for(os.path.relpath(path, self.base), data))
        return moved | {new / "RECORD": wheel_record.serialise(rows)}

    def installer(self, with_place: bool) -> str:
        return pip_for(self.base, with_place)

    def reinstall(self, owners: Sequence[Owner], with_place: bool) -> str:
        return reinstall_command(self.installer(with_place), [(o.name, o.version) for o in owners])


@dataclass(frozen=True)
class CondaPackage(Owner):
    build: str = ""

    def edited_records(self, changes: Changes) -> Changes:
        record = json.loads(self.record.read_bytes())
        gone = {path for path, data in changes.items() if data is None}
        record["files"] = [name for name in record["files"] if self.path_of(name) not in gone]
        entries = record.get("paths_data", {}).get("paths", [])
        entries[:] = [entry for entry in entries if self.path_of(entry["_path"]) not in gone]
        for entry in entries:
            # conda gives a link the hash and the size of the file that it leads to.
            path = self.path_of(entry["_path"])
            if data := changes.get(path) or changes.get(path.resolve()):
                hashes = entry.keys() & {"sha256", "sha256_in_prefix"}
                entry |= dict.fromkeys(hashes, hashlib.sha256(data).hexdigest())
                entry |= dict.fromkeys(entry.keys() & {"size_in_bytes"}, len(data))
        return {self.record: json.dumps(record, indent=2).encode()}

    def installer(self, with_place: bool) -> str:
        history = self.record.with_name("history")
        used = history.read_bytes() if history.is_file() else b""
        program = re.search(rb"(?m)^# cmd: \S*?((?:micro)?mamba)\b", used)
        place = f" --prefix {shlex.quote(str(self.base))}" if with_place else ""
        return f"{program[1].decode() if program else 'conda'} install --force-reinstall{place}"

    def reinstall(self, owners: Sequence[Owner], with_place: bool) -> str:
        specs = [f"{o.name}={o.version}={o.build}" for o in owners if isinstance(o, CondaPackage)]
        return f"{self.installer(with_place)} {shlex.join(specs)}"


@dataclass(frozen=True)
class DebianPackage(Owner):
    def edited_records(self, changes: Changes) -> Changes:
        gone = {path for path, data in changes.items() if data is None}
        names = os.fsdecode(self.record.read_bytes()).splitlines()
        lines = {self.record: [name for name in names if self.path_of(name) not in gone]}
        sums = self.record.with_suffix(".md5sums")
        for line in os.fsdecode(sums.read_bytes()).splitlines() if sums.is_file() else []:
            name = line.partition("  ")[2]
            if data := changes.get(self.path_of(name)):
                line = f"{hashlib.md5(data, usedforsecurity=False).hexdigest()}  {name}"
            lines.setdefault(sums, []).extend([] if self.path_of(name) in gone else [line])
        return {path: os.fsencode("".join(f"{e}\n" for e in each)) for path, each in lines.items()}

    def installer(self, with_place: bool) -> str:
        return "apt-get install --reinstall"

    def reinstall(self, owners: Sequence[Owner], with_place: bool) -> str:
        return f"{self.installer(with_place)} {shlex.join(owner.name for owner in owners)}"


def pip_for(site: Path, with_place: bool) -> str:
    """The command that installs into this site-packages folder."""
    installers = site.glob("*.dist-info/INSTALLER")
    has_uv = any(file.is_file() and file.read_bytes().strip() == b"uv" for file in installers)
    python = Path(os.path.normpath(site / "../../../bin/python"))
    if not with_place or not python.exists():
        return "uv pip" if has_uv else "pip"
    quoted = shlex.quote(str(python))
    return f"UV_PYTHON={quoted} uv pip" if has_uv else f"{quoted} -m pip"


def find_owners(
    folders: Sequence[Path], files: Collection[Path], nvidias_wheels: Collection[str]
) -> dict[Path, list[Owner]]:
    """Two wheels for different CUDA majors can own the same file."""
    owners: dict[Path, list[Owner]] = {file: [] for file in files}
    names = {file.name for file in files}
    for folder in folders if files else []:
        pattern = {"conda-meta": "*.json", "dpkg": "info/*.list"}.get(folder.name, "RECORD")
        for record in filter(Path.is_file, sorted(folder.glob(pattern))):
            data = record.read_bytes()
            if not any(os.fsencode(name) in data for name in names):
                continue
            with _reading(record):
                owner, listed = _read(record, data, nvidias_wheels)
            for path in (owner.path_of(name) for name in listed if os.path.basename(name) in names):
                owners.get(path, []).append(owner)
    return owners


def _read(record: Path, data: bytes, nvidias_wheels: Collection[str]) -> tuple[Owner, list[str]]:
    if record.suffix == ".list":
        owner = DebianPackage(record.stem, "", record, record.parents[4])
        return owner, os.fsdecode(data).splitlines()
    if record.suffix == ".json":
        fields = json.loads(data)
        name, version, build = (fields[key] for key in ("name", "version", "build"))
        return CondaPackage(name, version, record, record.parents[1], build), fields["files"]
    name, _, version = record.parent.stem.rpartition("-")
    name, version = canonicalize_name(name), version.removesuffix(f"+{LOCAL_VERSION}")
    wheel = Wheel(name, version, record, record.parents[1], name in nvidias_wheels)
    return wheel, [row[0] for row in wheel_record.parse(data)]


@contextlib.contextmanager
def _reading(record: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{record}: a damaged package record ({error!r})") from error
