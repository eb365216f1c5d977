"""Which installed wheels a library's file belongs to."""

import hashlib
import importlib.metadata
import os
from dataclasses import dataclass
from pathlib import Path

from .. import wheel_record
from ..catalogue import Shim, shipped

_SYSTEM = "windows" if os.name == "nt" else "linux"


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    record: Path  # Its .dist-info folder.

    def wrote(self, path: Path) -> bool:
        """Whether its RECORD has the hash that this file has now."""
        files = importlib.metadata.Distribution.at(self.record).files or []
        entry = next((each for each in files if each.name == path.name), None)
        if not entry or not entry.hash or entry.size != path.stat().st_size:
            return False
        digest = hashlib.new(entry.hash.mode, path.read_bytes()).digest()
        return wheel_record.encoded(digest) == entry.hash.value


def wheels_with(shim: Shim, path: str) -> list[Wheel]:
    """The wheels that install this file. Those for different CUDA majors may share its path."""
    wheels: dict[Path, Wheel] = {}
    folder = Path(path).parent
    for each in shipped().on(_SYSTEM).find(shim.generation.library):
        if not each.package or each.generation is not shim.generation:
            continue
        for ending in filter(folder.match, each.variant.wheel_folders):
            site = folder.parents[ending.count("/")]
            name = each.package.name
            for record in sorted(site.glob(f"{name.replace('-', '_')}-*.dist-info")):
                wheels[record] = Wheel(name, record.stem.partition("-")[2], record)
    return list(wheels.values())
