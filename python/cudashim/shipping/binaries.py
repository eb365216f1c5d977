"""What an ELF file needs and exports."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from ..errors import UserError
from ..records import Record, is_shared_shim, notes_of, records_in

MAGIC = b"\x7fELF"
_WEAK = 2


@dataclass(frozen=True)
class VersionNeed:
    file: str
    name: str
    offset: int  # Of its Vernaux record in the file.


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
        section = ELFFile(file).get_section_by_name(".dynstr")
        assert section is not None
        return section["sh_offset"], section.data()


def _read(elf: Any) -> Binary | None:
    dynamic = next(elf.iter_segments("PT_DYNAMIC"), None)
    if dynamic is None or dynamic["p_filesz"] == 0:
        return None
    tags = list(dynamic.iter_tags())

    def strings(name: str) -> list[str]:
        return [getattr(tag, name) for tag in tags if tag.entry.d_tag == f"DT_{name.upper()}"]

    sections = {section["sh_type"]: section for section in elf.iter_sections()}
    needs = dict(_version_needs(sections.get("SHT_GNU_verneed")))
    imports, exports = {}, set()
    if "SHT_DYNSYM" in sections:
        for name, is_defined, is_weak, version in _symbols(elf, sections):
            if is_defined:
                exports.add(name)
            elif not is_weak:
                imports[name] = needs[version].file if version in needs else ""
    notes = notes_of(elf)
    return Binary(
        cpu={"x64": "x86_64"}.get(elf.get_machine_arch(), elf.get_machine_arch().lower()),
        soname="".join(strings("soname")),
        needs=tuple(strings("needed")),
        run_path=":".join(strings("runpath") or strings("rpath")),
        is_rpath=bool(strings("rpath")) and not strings("runpath"),
        is_shim=is_shared_shim(notes),
        records=tuple(records_in(notes)),
        is_program=bool(list(elf.iter_segments("PT_INTERP"))) and not strings("soname"),
        version_definitions=tuple(_version_definitions(sections.get("SHT_GNU_verdef"))),
        version_needs=tuple(needs.values()),
        imports=imports,
        exports=frozenset(exports),
    )


def _version_definitions(section: Any) -> Iterator[str]:
    for _, names in section.iter_versions() if section is not None else ():
        yield next(names).name


def _version_needs(section: Any) -> Iterator[tuple[int, VersionNeed]]:
    if section is None:
        return
    start = section["sh_offset"]
    for file, versions in section.iter_versions():
        offset = start + file["vn_aux"]
        for version in versions:
            yield version["vna_other"], VersionNeed(file.name, version.name, offset)
            offset += version["vna_next"]
        start += file["vn_next"]


def _symbols(elf: Any, sections: dict[str, Any]) -> Iterator[tuple[str, bool, bool, int]]:
    """Unpacked in bulk: pyelftools takes seconds over a table as large as PyTorch's."""
    table = sections["SHT_DYNSYM"]
    order = "<" if elf.little_endian else ">"
    layout = order + ("IBxH16x" if elf.elfclass == 64 else "I8xBxH")
    names = table.stringtable.data()
    raw = sections["SHT_GNU_versym"].data() if "SHT_GNU_versym" in sections else b""
    versions = struct.unpack(f"{order}{len(raw) // 2}H", raw)
    for index, (start, info, section) in enumerate(struct.iter_unpack(layout, table.data())):
        if start:
            name = names[start : names.index(b"\0", start)].decode(errors="replace")
            yield (
                name,
                section != 0,
                info >> 4 == _WEAK,
                versions[index] & 0x7FFF if index < len(versions) else 0,
            )
