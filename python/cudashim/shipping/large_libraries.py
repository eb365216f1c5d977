"""Changing the needs of a large library in place. patchelf would hold it in memory twice over.

The new strings, with the old ones before them, go into a new segment at the end of the file. So do
the notes or hash tables that follow the program headers, to make room for that segment's own header.
"""

import os
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_D_TAG, ENUM_P_TYPE_BASE
from elftools.elf.hash import ELFHashTable

from .dynamic_tables import DynamicTables

LARGE = 192 << 20  # Bytes, from which on a library counts as large.

_PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
_ENTRY = struct.Struct("<qQ")
_MOVABLE = ("SHT_NOTE", "SHT_HASH", "SHT_GNU_HASH")
_LARGEST_PAGE = 1 << 16


def relink(
    path: Path, renamed: Mapping[str, str], versions: Mapping[str, str], run_path: str
) -> bool:
    """`versions` has the symbol version of each new name. False if this is a job for patchelf."""
    with path.open("r+b") as file:
        elf = ELFFile(file)
        segments = list(elf.iter_segments())
        tables = DynamicTables(elf, segments)
        has_run_path = bool(tables.values.keys() & {"DT_RPATH", "DT_RUNPATH"})
        has_room = has_run_path or tables.segment["p_filesz"] > len(tables.entries) * _ENTRY.size
        is_program = any(each["p_type"] in ("PT_INTERP", "PT_PHDR") for each in segments)
        if is_program or not has_room or (elf.elfclass, elf.little_endian) != (64, True):
            return False
        if not (in_the_way := _in_the_way(elf, segments)):
            return False
        _Editor(file, tables, in_the_way).relink(renamed, versions, run_path)
    return True


def _in_the_way(elf: Any, segments: Sequence[Any]) -> range | None:
    """The bytes to move for one more program header. None if they are not of kinds that can move."""
    start = elf["e_phoff"] + elf["e_phnum"] * _PROGRAM_HEADER.size
    end = start + _PROGRAM_HEADER.size
    for section in sorted(list(elf.iter_sections())[1:], key=lambda each: int(each["sh_offset"])):
        if section["sh_offset"] < end:
            if section["sh_type"] not in _MOVABLE or section["sh_addr"] != section["sh_offset"]:
                return None
            end = max(end, section["sh_offset"] + section["sh_size"])
            notes = (
                each for each in segments if each["p_type"] == "PT_NOTE" and each["p_offset"] < end
            )
            end = max([end, *(each["p_offset"] + each["p_filesz"] for each in notes)])
    return range(start, end) if elf.num_sections() else None


class _Editor:
    def __init__(self, file: IO[bytes], tables: DynamicTables, moved: range) -> None:
        self.file = file
        self.elf = tables.elf
        self.moved = moved
        self.tables = tables
        self.strings = bytearray(tables.names)

    def relink(
        self, renamed: Mapping[str, str], versions: Mapping[str, str], run_path: str
    ) -> None:
        tables = self.tables
        places = {old: self._add(new) for old, new in renamed.items()}
        for need in tables.version_needs().values():
            if need.file in renamed:
                version = versions[renamed[need.file]]
                self._put(need.file_offset, "<I", places[need.file])
                self._put(need.offset, "<I", ELFHashTable.elf_hash(version))
                self._put(need.offset + 8, "<I", self._add(version))
        path_place = self._add(run_path)
        moved_to, address = self._append_segment()

        values = {"DT_RPATH": path_place, "DT_RUNPATH": path_place}
        values |= {"DT_STRTAB": address, "DT_STRSZ": len(self.strings)}
        for tag in ("DT_HASH", "DT_GNU_HASH"):
            if tables.values.get(tag, 0) in self.moved:
                values[tag] = tables.values[tag] - self.moved.start + moved_to
        needs, start = iter(tables.strings("DT_NEEDED")), tables.segment["p_offset"]
        for index, (tag, old) in enumerate(tables.entries):
            new = places.get(next(needs), old) if tag == "DT_NEEDED" else values.get(tag, old)
            self._put(start + index * _ENTRY.size + 8, "<Q", new)
        if not tables.values.keys() & {"DT_RPATH", "DT_RUNPATH"}:  # In place of the end's mark.
            last = start + (len(tables.entries) - 1) * _ENTRY.size
            self._put(last, "<qQ16x", ENUM_D_TAG["DT_RPATH"], path_place)

    def _append_segment(self) -> tuple[int, int]:
        """Returns the new addresses of the moved bytes and of the strings."""
        elf, moved = self.elf, self.moved
        offset = _page_above(elf.stream_len)
        address = _page_above(max(load.p_vaddr + load.p_memsz for load in self.tables.loads))
        segments, sections = list(elf.iter_segments()), list(elf.iter_sections())
        for index, segment in enumerate(segments):
            if segment["p_type"] != "PT_LOAD" and segment["p_offset"] in moved:
                inside = segment["p_offset"] - moved.start
                place = elf["e_phoff"] + index * _PROGRAM_HEADER.size + 8
                self._put(place, "<QQQ", offset + inside, address + inside, address + inside)
        for index, section in enumerate(sections):
            is_strings = section.name == ".dynstr"
            if is_strings or section["sh_offset"] in moved:
                inside = len(moved) if is_strings else section["sh_offset"] - moved.start
                size = len(self.strings) if is_strings else section["sh_size"]
                place = elf["e_shoff"] + index * elf["e_shentsize"] + 16
                self._put(place, "<QQQ", address + inside, offset + inside, size)

        contents = os.pread(self.file.fileno(), len(moved), moved.start) + self.strings
        os.pwrite(self.file.fileno(), contents, offset)
        kind, sizes = (ENUM_P_TYPE_BASE["PT_LOAD"], P_FLAGS.PF_R), (len(contents),) * 2
        self._put(
            moved.start,
            _PROGRAM_HEADER.format,
            *kind,
            offset,
            address,
            address,
            *sizes,
            _LARGEST_PAGE,
        )
        self._put(56, "<H", elf["e_phnum"] + 1)
        return address, address + len(moved)

    def _add(self, text: str) -> int:
        place = len(self.strings)
        self.strings += os.fsencode(text) + b"\0"
        return place

    def _put(self, offset: int, layout: str, *values: int) -> None:
        os.pwrite(self.file.fileno(), struct.pack(layout, *values), offset)


def _page_above(number: int) -> int:
    return -(-number // _LARGEST_PAGE) * _LARGEST_PAGE
