"""The drop-ins that `run` can offer."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import _locator
from ..errors import UserError
from ..layout import shim_folder


class DropIn(NamedTuple):
    library: str
    name: str  # Of the generation.
    cuda: int
    soname: str
    file: Path  # A build of only some libraries lacks it.


def available(folders: Sequence[Path]) -> list[DropIn]:
    """Those in the folders come first. Ours come from the locator, which is quicker than stubs/."""
    found = []
    if folders:
        from ..catalogue.folders import shims_in

        for shim in sorted(shims_in(folders), key=lambda shim: -shim.cuda):
            library = shim.generation.library
            found.append(DropIn(library, shim.name, shim.cuda, shim.soname, shim.file("dropin")))
    folder_for = functools.cache(shim_folder)
    for target in _locator.all_targets():
        file = folder_for(target.cuda, "dropin") / target.soname
        found.append(DropIn(target.library, target.name, target.cuda, target.soname, file))
    return found


def named(drop_ins: Sequence[DropIn], name: str) -> list[DropIn]:
    found = [e for e in drop_ins if name.lower() in (e.library.lower(), e.name.lower())]
    if not found:
        known = " ".join(dict.fromkeys(each.name for each in drop_ins))
        raise UserError(f"unknown library {name!r}; the libraries are: {known}")
    return found
