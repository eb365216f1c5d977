"""Which of NVIDIA's libraries a need or a bundled file is, however a packer has renamed it."""

import fnmatch
import functools
import posixpath
import re
from dataclasses import dataclass

from ..catalogue.description import Description, shipped
from ..catalogue.manifest import shipped_manifest
from .binaries import Binary

# NVIDIA's libraries that have no shim, and other majors of those that have.
_NVIDIA = re.compile(
    r"lib(cud(a|art|nn\w*|ss\w*|la)|cublas\w*|cufft\w*|cufile\w*|cupti|curand|cusolver\w*|cusparse\w*"
    r"|cutensor\w*|npp\w+|nccl|nv(blas|comp|cuvid|fatbin|idia-[\w-]+|infer\w*|JitLink|jpeg\w*|perf_\w+"
    r"|rtc[\w.-]*|shmem\w*|ToolsExt|tx\w+|vm))\.so"
)
_HASH = re.compile(r"[-._][0-9a-f]{8,}(?=[-._]|$)")


@dataclass(frozen=True)
class Identity:
    library: Description
    majors: tuple[int, ...]  # The CUDA majors for which the library has this SONAME.


def is_hashed(name: str) -> bool:
    return _HASH.search(name) is not None


def stem_of(soname: str) -> str:
    return soname.partition(".so")[0]


def _spellings(name: str) -> list[str]:
    """Packers add a hash, and may keep the file's longer version: libcudart-1a2b3c4d.so.12.4.127."""
    plain = _HASH.sub("", name)
    if plain == name:
        return [name]
    parts = plain.split(".")
    return [".".join(parts[:count]) for count in range(len(parts), 1, -1)]


@functools.cache
def identify(name: str) -> Identity | None:
    """The library that has this SONAME, real or private."""
    for spelling in _spellings(name):
        for library in shipped().values():
            majors = tuple(
                cuda
                for cuda, build in library.builds.items()
                if spelling in (build.soname, library.private_soname(cuda))
            )
            if majors:
                return Identity(library, majors)
    return None


def identify_need(need: str, user: Binary) -> Identity | None:
    """NVIDIA names a library's symbol version after its SONAME, and packers leave that alone."""
    versions = (version.name for version in user.version_needs if version.file == need)
    return next(filter(None, map(identify, (posixpath.basename(need), *versions))), None)


def identify_file(name: str, binary: Binary) -> Identity | None:
    """By its name or the name that it was linked with; else by a like name and its functions."""
    own_name = binary.soname or posixpath.basename(name)
    if found := next(
        filter(None, map(identify, (own_name, *binary.version_definitions[:1]))), None
    ):
        return found
    if is_nvidias(own_name) and not is_hashed(own_name):  # A major that we do not know.
        return None
    for library in shipped().values():
        sonames = {build.soname for build in library.builds.values()}
        if len(sonames) == 1 and re.match(rf"{stem_of(min(sonames))}[^a-zA-Z]", own_name):
            functions = shipped_manifest(library, max(library.builds)).functions
            first = min(function.since for function in functions.values())
            oldest = {name for name, function in functions.items() if function.since == first}
            if 2 * len(oldest & binary.exports) > len(oldest):
                return Identity(library, tuple(library.builds))
    return None


def owner_of_plugin(name: str) -> Description | None:
    """The library that opens a file of this name."""
    for library in shipped().values():
        if _matches(name, {p for build in library.builds.values() for p in build.plugins}):
            return library
    return None


def shares_wheel_with(name: str) -> Description | None:
    """The library in whose wheel this file comes, though it has no shim itself."""
    holders = (each for each in shipped().values() if _matches(name, set(each.wheel_also_holds)))
    return next(holders, None) or owner_of_plugin(name)


def is_nvidias(name: str) -> bool:
    return any(_NVIDIA.match(spelling) for spelling in _spellings(name))


def _matches(name: str, patterns: set[str]) -> bool:
    return any(
        fnmatch.fnmatchcase(each, pattern) for each in _spellings(name) for pattern in patterns
    )
