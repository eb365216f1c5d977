"""Where each drop-in looks for what it brings. The build notes it, as stubs/ is slow to read."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from ..layout import LIB

if TYPE_CHECKING:
    from ..catalogue import Catalogue, Shim

FILE_NAME = "spares.txt"


class Spare(NamedTuple):
    soname: str  # Of the library that is brought.
    folder: str  # Relative to the drop-in that brings it.


Table = dict[tuple[str, int], tuple[Spare, ...]]  # By that drop-in's SONAME and CUDA major.


def as_text(shims: Iterable["Shim"], catalogue: "Catalogue") -> str:
    return "".join(
        f"{shim.soname} {shim.cuda} {each.soname} {shim.spare_folder(each)}\n"
        for shim in shims
        for each in catalogue.brought_by(shim)
    )


def parse(text: str) -> Table:
    table: Table = {}
    for user, cuda, soname, folder in map(str.split, text.splitlines()):
        key = user, int(cuda)
        table[key] = (*table.get(key, ()), Spare(soname, folder))
    return table


def of_this_build() -> Table:
    return parse((LIB / FILE_NAME).read_text())
