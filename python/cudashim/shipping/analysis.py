"""What a set of binaries needs of CUDA. `inspect` reports it, and `repair` acts on it."""

import dataclasses
import posixpath
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ..codegen import names
from ..codegen.build import shipped_manifest
from ..codegen.description import Description
from ..codegen.errors import UserError
from ..codegen.manifest import Manifest
from . import naming
from .binaries import Binary, holds_static_runtime, read_binary
from .contents import Contents, Member, copy_out, is_elf, is_for_windows


@dataclass
class Use:
    """One library, as the binaries use it."""

    library: Description
    cuda: int
    manifest: Manifest
    functions: set[str] = field(default_factory=set)
    lacking: dict[str, str] = field(default_factory=dict)  # Not in the shim, with who imports it.
    users: list[str] = field(default_factory=list)

    @property
    def soname(self) -> str:
        return self.library.builds[self.cuda].soname


@dataclass(frozen=True)
class Analysis:
    binaries: dict[str, Binary]  # Those that stay, by their member's name.
    uses: list[Use]
    to_replace: dict[str, dict[str, Use]]  # For each binary, the needs that a hashed shim replaces.
    bundled: list[Member]  # NVIDIA's libraries that a shim makes needless, and unhashed shims.
    not_covered: dict[str, list[str]]  # NVIDIA's libraries that have no shim, with who needs them.
    static_runtimes: list[str]


def analyse(contents: Contents, scratch: Path, cuda: int | None) -> Analysis:
    binaries, static_runtimes = _read_all(contents, scratch)
    bundled = _bundled(binaries) if contents.kind != "binary" else set()
    kept = {name: binary for name, binary in binaries.items() if name not in bundled}
    users = {name: binary for name, binary in kept.items() if not binary.is_shim}
    shipped_shims = {binary.soname for binary in kept.values() if binary.is_shim}
    if contents.kind == "binary":
        shipped_shims = {path.name for path in contents.path.parent.glob("libshim_*")}

    needed = {need: naming.identify(need) for binary in users.values() for need in binary.needs}
    # A SONAME that several majors share goes with one that only a single major has.
    sure = {found[1][0] for found in needed.values() if found and len(found[1]) == 1}
    uses: dict[tuple[str, int], Use] = {}
    use_of: dict[str, Use] = {}
    for need, found in sorted(needed.items(), key=lambda item: item[0]):
        if found:
            library, majors = found
            major = cuda if cuda in majors else max(sure.intersection(majors) or majors)
            if (library.name, major) not in uses:
                uses[library.name, major] = Use(library, major, shipped_manifest(library, major))
            use_of[need] = uses[library.name, major]

    to_replace: dict[str, dict[str, Use]] = defaultdict(dict)
    not_covered = defaultdict(list)
    for name, binary in users.items():
        for need in binary.needs:
            if need in use_of:
                use_of[need].users.append(name)
                if not (naming.is_hashed(need) and need in shipped_shims):
                    to_replace[name][need] = use_of[need]
            elif naming.is_nvidias(need):
                not_covered[need].append(name)
    _attribute_imports(users, [binaries[name] for name in bundled], use_of)
    return Analysis(
        binaries=kept,
        uses=list(uses.values()),
        to_replace=dict(to_replace),
        bundled=[member for member in contents.members if member.name in bundled],
        not_covered=dict(not_covered),
        static_runtimes=[name for name in static_runtimes if name in users],
    )


def _read_all(contents: Contents, scratch: Path) -> tuple[dict[str, Binary], list[str]]:
    """One binary is on disk at a time."""
    binaries, static_runtimes = {}, []
    with contents.progress("reading") as progress:
        for member in contents.members:
            if is_elf(member):
                path = member.path or copy_out(member, scratch / "binary")
                try:
                    binary = read_binary(path)
                except UserError as error:
                    raise UserError(f"{member.name}: {error}") from error
                if binary:
                    binaries[member.name] = _only_c_exports(binary)
                    if not binary.soname.startswith("libcudart") and holds_static_runtime(path):
                        static_runtimes.append(member.name)
            progress.update(member.size)
    if not binaries and any(map(is_for_windows, contents.members)):
        raise UserError(f"{contents.path} is for Windows, and this command is for ELF alone")
    return binaries, static_runtimes


def _only_c_exports(binary: Binary) -> Binary:
    """Keeps memory small: of C++ names, only those of NVIDIA's own libraries are asked about."""
    if naming.is_nvidias(binary.soname):
        return binary
    return dataclasses.replace(
        binary, exports=frozenset(n for n in binary.exports if not n.startswith("_Z"))
    )


def _bundled(binaries: dict[str, Binary]) -> set[str]:
    sonames = {name: binary.soname or posixpath.basename(name) for name, binary in binaries.items()}
    covered = {
        name
        for name, soname in sonames.items()
        if naming.identify(soname)
        and not (soname.startswith("libshim_") and naming.is_hashed(soname))
    }
    plugins = {name for name, soname in sonames.items() if naming.is_plugin(soname)}
    # A plugin that something else links to stays, and with it those that it links to.
    while True:
        needed = {
            need for name in binaries.keys() - covered - plugins for need in binaries[name].needs
        }
        staying = {name for name in plugins if sonames[name] in needed}
        if not staying:
            return covered | plugins
        plugins -= staying


def _attribute_imports(
    users: dict[str, Binary], bundled: list[Binary], use_of: dict[str, Use]
) -> None:
    own = frozenset().union(*(binary.exports for binary in users.values()))
    real_exports = {binary.soname: binary.exports for binary in bundled}
    owners = {name: use for use in use_of.values() for name in use.manifest.functions}
    for name, binary in users.items():
        direct = {need: use_of[need] for need in binary.needs if need in use_of}
        for symbol, file in binary.imports.items():
            use = use_of.get(file)
            if not file and symbol not in own:
                use = _unversioned_owner(symbol, direct, real_exports) or owners.get(symbol)
            if use and symbol in use.manifest.functions:
                use.functions.add(symbol)
            elif use and symbol not in (
                f"cudashim_{use.library.name}_api",
                *use.library.shared_data,
            ):
                use.lacking.setdefault(symbol, name)


def _unversioned_owner(
    symbol: str, direct: dict[str, Use], real_exports: dict[str, frozenset[str]]
) -> Use | None:
    """With no version to name the library, its functions, its bundled copy or its prefix must."""
    for use in direct.values():
        if symbol in use.manifest.functions:
            return use
    for need, use in direct.items():
        is_cpp = symbol.startswith("_Z")
        if symbol in real_exports.get(need, ()) and not (is_cpp and use.library.name == "cufile"):
            return use
        if not use.manifest.version_node and names.matches(symbol, use.library.headers.match):
            return use
    return None
