"""Telling a file's version without loading it, and comparing versions."""

import re
from pathlib import Path

from ..catalogue.description import Description


def labelled_version(description: Description, cuda: int, path: str) -> str | None:
    """What the file's name or its wheel says, which costs no loading."""
    build = description.builds[cuda]
    match = re.search(r"\.so\.(\d+(\.\d+)+)$", path)
    if match and Path(path).name != build.soname:
        return match[1]
    for vendor in Path(path).parents[2:4]:  # nvidia/cu13/lib, nvidia/cu13/bin/x86_64
        if build.wheel and vendor.name == "nvidia":
            for record in vendor.parent.glob(f"{build.wheel.replace('-', '_')}-*.dist-info"):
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
