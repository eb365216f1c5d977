"""Telling a file's version without loading it, and comparing versions."""

import re
from pathlib import Path

from ..catalogue import Shim


def labelled_version(shim: Shim, path: str) -> str | None:
    """What the file's name or its wheel says, which costs no loading."""
    match = re.search(r"\.so\.(\d+(\.\d+)+)$", path)
    if match and Path(path).name != shim.soname:
        return match[1]
    vendors = {folder.partition("/")[0] for folder in shim.variant.wheel_folders}
    for vendor in Path(path).parents[1:4]:  # <vendor>/lib down to <vendor>/<name>/bin/x86_64
        if shim.package and vendor.name in vendors:
            for record in vendor.parent.glob(f"{shim.package.name.replace('-', '_')}-*.dist-info"):
                return record.stem.partition("-")[2]
    return None


def numbers(version: str | None) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version or "")]


def is_newer(version: str | None, than: str | None) -> bool | None:
    """None unless both count alike: one CUPTI is 13.0.85 by its wheel and 2025.3.1 by its name."""
    one, other = numbers(version), numbers(than)
    if not one or one[:1] != other[:1]:
        return None
    return one[: len(other)] > other[: len(one)]
