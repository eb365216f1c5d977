"""An ELF file's symbols and versions, found as the loader finds them: without section headers."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from elftools.elf.hash import GNUHashTable

_WEAK = 2


@dataclass(frozen=True)
class VersionNeed:
    file: str
    name: str
    offset: int  # Of its Vernaux record in the file.
    file_offset: int  # Of the word that names `file`.


class DynamicTables:
    """Tables are unpacked in bulk: pyelftools takes seconds over one as large as PyTorch's."""

    def __init__(self, elf: Any, segments: Sequence[Any]) -> None:
        self.elf = elf
        self.order = "<" if elf.little_endian else ">"
        self.segment = next(each for each in segments if each["p_type"] == "PT_DYNAMIC")
        self.loads = [each.header for each in segments if each["p_type"] == "PT_LOAD"]
        self.entries = [(tag["d_tag"], tag["d_val"]) for tag in self.segment.iter_tags()]
        self.values = dict(self.entries)
        self.names = self._table("DT_STRTAB", self.values.get("DT_STRSZ", 0))

    def offset_of(self, tag: str) -> int:
        for load in self.loads:
            if 0 <= self.values[tag] - load.p_vaddr < load.p_filesz:
                return int(self.values[tag] - load.p_vaddr + load.p_offset)
        raise ValueError(f"its {tag} points outside the file")

    def strings(self, tag: str) -> list[str]:
        return [self._name(value) for each, value in self.entries if each == tag]

    def symbols(self) -> Iterator[tuple[str, bool, bool, int]]:
        """Each one's name, whether it is defined, whether it is weak, and its version's index."""
        layout = self.order + ("IBxH16x" if self.elf.elfclass == 64 else "I8xBxH")
        count = self._symbol_count()
        table = self._table("DT_SYMTAB", count * struct.calcsize(layout))
        raw = self._table("DT_VERSYM", count * 2) or bytes(count * 2)
        rows = zip(
            struct.iter_unpack(layout, table),
            struct.iter_unpack(f"{self.order}H", raw),
            strict=False,
        )
        for (start, info, section), (version,) in rows:
            if start:
                yield self._name(start), section != 0, info >> 4 == _WEAK, version & 0x7FFF

    def version_definitions(self) -> Iterator[str]:
        for offset, (first,) in self._chain("DT_VERDEF", "12xI"):
            yield self._name(self._unpack("I", offset + first)[0])

    def version_needs(self) -> dict[int, VersionNeed]:
        """By their indices."""
        needs = {}
        for offset, (file, first) in self._chain("DT_VERNEED", "4xII"):
            for at, (index, name) in self._chain_at(offset + first, "6xHI"):
                needs[index] = VersionNeed(self._name(file), self._name(name), at, offset + 4)
        return needs

    def own_pointers(self) -> Iterator[tuple[int, int]]:
        """The place and the value of each relocation that points into this file. For 64 bits."""
        table = self._table("DT_RELA", self.values.get("DT_RELASZ", 0))
        for place, _, symbol, addend in struct.iter_unpack("<QIIq", table):
            if not symbol:
                yield place, addend
            elif value := self._unpack("8xQ", self.offset_of("DT_SYMTAB") + 24 * symbol)[0]:
                yield place, value + addend

    def packed_relocations(self) -> list[int]:
        """The places of pointers whose value stands in the file."""
        table = self.segment.get_relocation_tables().get("RELR")
        return [each["r_offset"] for each in table.iter_relocations()] if table else []

    def _symbol_count(self) -> int:
        """No tag gives it. The hash table covers the exports, and the relocations the imports."""
        if section := next(self.elf.iter_sections("SHT_DYNSYM"), None):
            return int(section.num_symbols())
        counts = [0]
        if "DT_HASH" in self.values:
            counts.append(self._unpack("4xI", self.offset_of("DT_HASH"))[0])
        if "DT_GNU_HASH" in self.values:
            hashes = GNUHashTable(self.elf, self.offset_of("DT_GNU_HASH"), self.segment)
            counts.append(hashes.get_number_of_symbols())
        for name, table in self.segment.get_relocation_tables().items():
            if name != "RELR":
                counts += [each["r_info_sym"] + 1 for each in table.iter_relocations()]
        return max(counts)

    def _chain(self, tag: str, layout: str) -> Iterator[tuple[int, list[int]]]:
        return self._chain_at(self.offset_of(tag), layout) if tag in self.values else iter(())

    def _chain_at(self, offset: int, layout: str) -> Iterator[tuple[int, list[int]]]:
        """Records that each end with the distance to the next, or zero."""
        distance = -1
        while distance:
            *fields, distance = self._unpack(f"{layout}I", offset)
            yield offset, fields
            offset += distance

    def _unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        return struct.unpack(
            self.order + layout, self._bytes(offset, struct.calcsize(f"={layout}"))
        )

    def _table(self, tag: str, size: int) -> bytes:
        return self._bytes(self.offset_of(tag), size) if tag in self.values and size else b""

    def _bytes(self, offset: int, size: int) -> bytes:
        if offset + size > self.elf.stream_len:
            raise ValueError("it is cut short")
        self.elf.stream.seek(offset)
        return bytes(self.elf.stream.read(size))

    def _name(self, start: int) -> str:
        return self.names[start : self.names.index(b"\0", start)].decode(errors="replace")
