"""The drop-ins that `run` can offer."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import _locator
from ..errors import UserError
from ..layout import shim_folder
from . import spare_table


class DropIn(NamedTuple):
    library: str
    name: str  # Of the generation.
    cuda: int
    soname: str
    file: Path  # A build of only some libraries lacks it.
    spares: tuple[spare_table.Spare, ...]  # One for each library that it brings.


def available(folders: Sequence[Path]) -> list[DropIn]:
    """Those in the folders come first. Ours come from the locator, which is quicker than stubs/."""
    found = []
    if folders:
        from ..catalogue import Catalogue, shipped
        from ..catalogue.folders import shims_in

        shims = shims_in(folders)
        table = spare_table.parse(spare_table.as_text(shims, Catalogue([*shims, *shipped()])))
        for shim in sorted(shims, key=lambda shim: -shim.cuda):
            library, file = shim.generation.library, shim.file("dropin")
            spares = table.get((shim.soname, shim.cuda), ())
            found.append(DropIn(library, shim.name, shim.cuda, shim.soname, file, spares))
    folder_for = functools.cache(shim_folder)
    table = spare_table.of_this_build()
    for target in _locator.all_targets():
        file = folder_for(target.cuda, "dropin") / target.soname
        spares = table.get((target.soname, target.cuda), ())
        found.append(DropIn(target.library, target.name, target.cuda, target.soname, file, spares))
    return found


def named(drop_ins: Sequence[DropIn], name: str) -> list[DropIn]:
    found = [e for e in drop_ins if name.lower() in (e.library.lower(), e.name.lower())]
    if not found:
        known = " ".join(dict.fromkeys(each.name for each in drop_ins))
        raise UserError(f"unknown library {name!r}; the libraries are: {known}")
    return found
