"""Reading a real library's export table with pyelftools."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from cudashim.catalogue import shapes
from cudashim.errors import UserError
from cudashim.records import is_shared_shim, notes_of

# What every linker adds, and what therefore belongs to no library's interface.
_LINKER_SYMBOLS = {
    "_init",
    "_fini",
    "_end",
    "_edata",
    "__bss_start",
    "__bss_start__",
    "__end__",
    "_bss_end__",
    "__bss_end__",
    "_etext",
}
_NOT_THE_DEFAULT = 0x8000  # A bit of a symbol's version number.


@dataclass(frozen=True)
class Exports:
    soname: str
    functions: dict[str, str]  # C functions, each with its symbol version or "".
    data: tuple[str, ...]
    is_shim: bool = False
    superseded: tuple[tuple[str, str], ...] = ()  # Symbols in versions that are not their default.
    # The size and symbol version of each of `data`. The size of a thread-local one counts as 0.
    variables: dict[str, tuple[int, str]] = field(default_factory=dict)


def find_library_file(soname: str, folders: Sequence[Path]) -> Path | None:
    """A link stub will do, as it has the real export table; it goes by the name without a number."""
    link_name = soname[: soname.rindex(".so") + 3]
    for pattern in (soname, f"{soname}.*", link_name):
        for folder in folders:
            for path in sorted(folder.glob(pattern)):
                if path.is_file():
                    return path
    return None


def read_exports(path: Path) -> Exports:
    try:
        with path.open("rb") as file:
            return _read(ELFFile(file), path)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except (ELFError, ValueError, OverflowError) as error:
        raise UserError(f"{path}: not a readable shared library ({error})") from error


def _read(elf: Any, path: Path) -> Exports:
    sections = {section["sh_type"]: section for section in elf.iter_sections()}
    if "SHT_DYNSYM" not in sections or "SHT_DYNAMIC" not in sections:
        raise UserError(f"{path}: has no export table")
    nodes = _version_nodes(sections.get("SHT_GNU_verdef"))
    versions = sections["SHT_GNU_versym"].data() if "SHT_GNU_versym" in sections else b""
    functions: dict[str, str] = {}
    variables: dict[str, tuple[int, str]] = {}
    superseded = []
    for index, symbol in enumerate(sections["SHT_DYNSYM"].iter_symbols()):
        name, info = symbol.name, symbol["st_info"]
        if symbol["st_shndx"] in ("SHN_UNDEF", "SHN_ABS") or info["bind"] == "STB_LOCAL":
            continue
        version = int.from_bytes(versions[2 * index : 2 * index + 2], "little")
        if name.startswith("_Z") or name in _LINKER_SYMBOLS:
            continue
        if version & _NOT_THE_DEFAULT:
            superseded.append((name, nodes.get(version ^ _NOT_THE_DEFAULT, "")))
            continue
        # pyelftools calls an indirect function by the name of its range.
        if info["type"] not in ("STT_FUNC", "STT_LOOS", "STT_GNU_IFUNC"):
            size = 0 if info["type"] == "STT_TLS" else symbol["st_size"]
            variables[name] = (size, nodes.get(version, ""))
            continue
        functions[name] = nodes.get(version, "")
        for text, shape in ((name, shapes.IDENTIFIER), (functions[name], shapes.VERSION_NODE)):
            if not shape.fits(text):
                raise UserError(f"{path}: exports {text[:80]!r}, which is not {shape.description}")
    sonames = [tag.soname for tag in sections["SHT_DYNAMIC"].iter_tags("DT_SONAME")]
    return Exports(
        soname=sonames[0] if sonames else "",
        functions=functions,
        data=tuple(sorted(variables)),
        variables=variables,
        is_shim=is_shared_shim(notes_of(elf.iter_segments())),
        superseded=tuple(sorted(superseded)),
    )


def _version_nodes(section: Any) -> dict[int, str]:
    if section is None:
        return {}
    return {
        version["vd_ndx"]: next(names_).name
        for version, names_ in section.iter_versions()
        if version["vd_ndx"] > 1
    }
