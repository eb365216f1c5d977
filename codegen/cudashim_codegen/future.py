"""Descriptions for a CUDA major that the catalogue does not have yet, made from the newest."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from cudashim.catalogue import Shim
from cudashim.catalogue.description import read_description
from cudashim.catalogue.shim import shims_of
from cudashim.catalogue.toml_table import SIZE_LIMIT
from cudashim.files import read_text, write_text

from .exports import read_exports
from .headers import read_headers


def for_later_major(
    newest: Shim, cuda: int, include: Sequence[Path], library_folders: Sequence[Path], scratch: Path
) -> Shim:
    """A copy of the description, in `scratch`, that has one more generation."""
    generation, variant = newest.generation, newest.variant
    old = variant.soname.partition(".so")[2].lstrip(".")
    new = _soname_number(newest, cuda, include, library_folders) or old

    def renumbered(name: str, old: object, new: object) -> str:
        return re.sub(rf"(?<!\d){old}(?=\D|0_|$)", str(new), name)

    def moved(names: Sequence[str]) -> list[str]:
        return [renumbered(name, newest.cuda, cuda) for name in names]

    def for_any_library(name: str) -> str:
        return name.replace(generation.library, "{name}", 1)

    keys: dict[str, object] = {
        "majors": [cuda],
        "soname": for_any_library(variant.soname.removesuffix(old) + new),
        "shim_name": for_any_library(generation.name),
        "wheel": moved([variant.wheel])[0],
        "wheel_folders": moved(variant.wheel_folders),
        "plugins": moved(variant.plugins),
        "required_plugins": variant.required_plugins,
        "version.major": generation.version.major,
        "needs": generation.needs,
        "links": variant.links,
    }
    keys |= {f"declare.{name}": c_type for name, c_type in variant.declare.items()}
    if windows := generation.variants.get(("windows", newest.cuda)):
        keys["windows.dll"] = for_any_library(renumbered(windows.soname, old or "none", new))
        keys["windows.plugins"] = moved(windows.plugins)

    text = read_text(generation.path, SIZE_LIMIT)
    text += f"\n# Added by cudashim generate, after the example of CUDA {newest.cuda}.\n[[generation]]\n"
    # These values are written the same in JSON and in TOML.
    text += "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value)
    path = scratch / generation.name / "description.toml"
    write_text(path, text)
    shims = (shim for each in read_description(path) for shim in shims_of(each))
    return next(shim for shim in shims if (shim.name, shim.cuda) == (generation.name, cuda))


def _soname_number(
    newest: Shim, cuda: int, include: Sequence[Path], library_folders: Sequence[Path]
) -> str | None:
    """By the real library; else by the habit of naming it after the library's major release."""
    stem = newest.soname.partition(".so")[0]
    if not newest.generation.in_toolkit or newest.generation.is_driver:
        return None
    files = (file for folder in library_folders for file in sorted(folder.glob(f"{stem}.so*")))
    if file := next(filter(Path.is_file, files), None):
        return read_exports(file).soname.partition(".so")[2].lstrip(".") or None
    if newest.soname.endswith(f".so.{newest.cuda}"):
        return str(cuda)
    follows_release = newest.soname.endswith(f".so.{newest.manifest.release.major}")
    release = read_headers(newest.generation, include).release if follows_release else None
    return str(release.major) if release else None
