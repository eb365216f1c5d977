"""One pass over the input, which keeps what the rest needs to know of each file."""

import dataclasses
import mmap
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..catalogue import shipped
from ..errors import UserError
from ..layout import CUDA_MAJORS
from . import identities
from .binaries import MAGIC, Binary, constant_ranges, read_binary
from .contents import Contents, Member, copy_out, is_for_windows
from .identities import Identifier
from .mentions import Mention, MentionFinder

_SCRIPTS = tuple(".sh .bash .lua .jl .js .rb .pl .R".split())
_SETTINGS = tuple(".json .toml .yaml .yml .cfg .conf .ini".split())
# These list libraries, and open none: packages' records, and cudashim's own catalogue.
_LISTINGS = re.compile(r"(^|/)([^/]+\.dist-info|conda-meta|cudashim)/|\.(cdx|spdx)\.json$")
_LARGEST_TEXT = 16 << 20
_INSTALLED_SHIM = re.compile(r"(^|/)lib/cudashim/")


@dataclass
class Reading:
    identifier: Identifier
    binaries: dict[str, Binary] = field(default_factory=dict)  # By their members' names.
    static_runtimes: dict[str, int] = field(default_factory=dict)  # With the runtime's CUDA major.
    mentions: set[Mention] = field(default_factory=set)


def read_all(contents: Contents, identifier: Identifier, scratch: Path) -> Reading:
    """One binary is on disk at a time."""
    reading = Reading(identifier)
    finder = MentionFinder(identifier.catalogue)
    with contents.progress("reading") as progress:
        for member in contents.members:
            try:
                _read_member(member, scratch, finder, reading)
            except UserError as error:
                raise UserError(f"{member.name}: {error}") from error
            progress.update(member.size)
    if not reading.binaries and any(map(is_for_windows, contents.members)):
        raise UserError(f"{contents.path} is for Windows, and this command is for ELF alone")
    return reading


def is_part_of_cudashim(name: str) -> bool:
    """Of a cudashim that is installed in the input, as in a virtual environment."""
    return _INSTALLED_SHIM.search(name) is not None


def _read_member(member: Member, scratch: Path, finder: MentionFinder, reading: Reading) -> None:
    with member.open() as file:
        start = file.read(4)
        if start != MAGIC and (find := _way_to_read(finder, member.name, start)):
            reading.mentions |= find(start + file.read(_LARGEST_TEXT), member.name)
    if start != MAGIC:
        return
    path = member.path or copy_out(member, scratch / "binary")
    if binary := read_binary(path):
        own_name = binary.soname or posixpath.basename(member.name)
        if reading.identifier.of_file(member.name, binary) or identities.is_nvidias(own_name):
            reading.binaries[member.name] = binary
        else:
            reading.binaries[member.name] = _only_c_exports(binary)
            if not binary.records:  # A shim names the libraries itself.
                _read_constants(member.name, path, finder, reading)


def _way_to_read(
    finder: MentionFinder, name: str, start: bytes
) -> Callable[[bytes, str], set[Mention]] | None:
    if _LISTINGS.search(name):
        return None
    if name.endswith(".py"):
        return finder.in_python
    if name.endswith(_SETTINGS):
        return finder.in_settings
    return finder.in_data if name.endswith(_SCRIPTS) or start.startswith(b"#!") else None


def _only_c_exports(binary: Binary) -> Binary:
    """Keeps memory small: of C++ names, only those of NVIDIA's own libraries are asked about."""
    exports = frozenset(name for name in binary.exports if not name.startswith("_Z"))
    return dataclasses.replace(binary, exports=exports)


def _read_constants(name: str, path: Path, finder: MentionFinder, reading: Reading) -> None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        constants = b"\0".join(data[start:end] for start, end in constant_ranges(path))
    if b"CUDASHIM_LOG" in constants:  # A static shim of cudashim 0.1, which has no record.
        return
    reading.mentions |= finder.in_data(constants, name)
    marks = shipped().get("cudart", max(CUDA_MAJORS)).generation.static_marks
    if all(f"{mark}\0".encode() in constants for mark in marks):
        reading.static_runtimes[name] = _major_of_runtime(constants)


def _major_of_runtime(constants: bytes) -> int:
    """The runtime holds the name of each driver function that it fetches; the newest dates it."""
    known = shipped().get("cuda", max(CUDA_MAJORS)).manifest.functions
    names = {name.decode() for name in re.findall(rb"\0(cu[A-Z]\w+)", constants)}
    majors = (known[name].since.major for name in names.intersection(known))
    return max([min(CUDA_MAJORS), *majors])
