"""What an ELF file needs and exports."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from ..errors import UserError
from ..records import Record, is_shared_shim, notes_of, records_in
from .dynamic_tables import DynamicTables, VersionNeed

MAGIC = b"\x7fELF"


@dataclass(frozen=True)
class Binary:
    cpu: str
    soname: str
    needs: tuple[str, ...]
    run_path: str
    is_rpath: bool
    is_shim: bool  # Of a shared form.
    records: tuple[Record, ...]  # Its own, or those of the static shims in it.
    is_program: bool
    # The first is the SONAME that it was linked with: renaming a library does not change it.
    version_definitions: tuple[str, ...]
    version_needs: tuple[VersionNeed, ...]
    imports: dict[str, str]  # Those that it cannot start without, each with its version's file.
    exports: frozenset[str]


def read_binary(path: Path) -> Binary | None:
    """None for what the loader would not link: data, objects, static programs, debug files."""
    with path.open("rb") as file:
        if file.read(4) != MAGIC:
            return None
        try:
            return _read(ELFFile(file))
        except (ELFError, ValueError, OverflowError, struct.error, OSError) as error:
            raise UserError(f"a damaged ELF file ({error})") from error


def constant_ranges(path: Path) -> list[tuple[int, int]]:
    """Where the strings that its code uses begin and end. The names of its needs lie elsewhere."""
    with path.open("rb") as file:
        sections = list(ELFFile(file).iter_sections())
    data = (section for section in sections if section.name.startswith((".rodata", ".data")))
    ranges = [(each["sh_offset"], each["sh_offset"] + each["sh_size"]) for each in data]
    return ranges if sections else [(0, path.stat().st_size)]


def string_table(path: Path) -> tuple[int, bytes]:
    """The offset and contents of the dynamic symbols' strings."""
    with path.open("rb") as file:
        elf = ELFFile(file)
        tables = DynamicTables(elf, list(elf.iter_segments()))
        return tables.offset_of("DT_STRTAB"), tables.names


def _read(elf: Any) -> Binary | None:
    segments = list(elf.iter_segments())
    if not any(each["p_type"] == "PT_DYNAMIC" and each["p_filesz"] for each in segments):
        return None
    tables = DynamicTables(elf, segments)
    needs = tables.version_needs()
    imports, exports = {}, set()
    for name, is_defined, is_weak, version in tables.symbols():
        if is_defined:
            exports.add(name)
        elif not is_weak:
            imports[name] = needs[version].file if version in needs else ""
    notes = notes_of(segments)
    soname, rpath, runpath = map(tables.strings, ("DT_SONAME", "DT_RPATH", "DT_RUNPATH"))
    return Binary(
        cpu={"x64": "x86_64"}.get(elf.get_machine_arch(), elf.get_machine_arch().lower()),
        soname="".join(soname),
        needs=tuple(tables.strings("DT_NEEDED")),
        run_path=":".join(runpath or rpath),
        is_rpath=bool(rpath) and not runpath,
        is_shim=is_shared_shim(notes),
        records=tuple(records_in(notes)),
        is_program=any(each["p_type"] == "PT_INTERP" for each in segments) and not soname,
        version_definitions=tuple(tables.version_definitions()),
        version_needs=tuple(needs.values()),
        imports=imports,
        exports=frozenset(exports),
    )
