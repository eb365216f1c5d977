"""NVIDIA's wheels that installed packages require and that are not there, as after --no-deps."""

import importlib.metadata
import platform
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..catalogue import Catalogue
from ..placeholders.target import holds
from ..placeholders.wheels import Placeholder, known_versions, placeholder_for, shims_in_wheel

_TOOLKIT = "cuda-toolkit"


@dataclass(frozen=True)
class LeftOut:
    site: Path
    name: str
    outcome: Placeholder | str  # Or the reason why there can be none.


def find_left_out(records: Sequence[Path], catalogue: Catalogue) -> Iterator[LeftOut]:
    sites: dict[Path, dict[str, Path]] = defaultdict(dict)
    for folder in (each for each in records if each.suffix == ".dist-info"):
        sites[folder.parent][canonicalize_name(folder.stem.rpartition("-")[0])] = folder
    for site, installed in sites.items():
        if _sees_other_packages(site):
            continue
        bounds: dict[str, SpecifierSet] = defaultdict(SpecifierSet)
        for requirement in _required(installed, _python_version(site)):
            bounds[canonicalize_name(requirement.name)] &= requirement.specifier
        for name in sorted(bounds.keys() - installed.keys()):
            if name == _TOOLKIT:
                reason = "it says which wheels are wanted; install it with --no-deps, and run again"
                yield LeftOut(site, f"{name}{bounds[name]}", reason)
            elif shims_in_wheel(name, catalogue):
                yield LeftOut(site, name, _placeholder(name, bounds[name], catalogue))


def _sees_other_packages(site: Path) -> bool:
    """A placeholder there could hide a real wheel of the system's Python."""
    settings = site / "../../../pyvenv.cfg"
    pattern = rb"(?i)include-system-site-packages\s*=\s*true"
    return settings.is_file() and re.search(pattern, settings.read_bytes()) is not None


def _python_version(site: Path) -> str:
    match = re.search(r"3\.\d+", site.parent.name)
    return f"{match[0]}.0" if match else platform.python_version()


def _required(installed: dict[str, Path], python_version: str) -> Iterator[Requirement]:
    """With the requirements of each extra that an installed package asks for."""
    parts = [(name, "") for name in installed]
    for name, extra in parts:
        for text in importlib.metadata.Distribution.at(installed[name]).requires or []:
            try:
                requirement = Requirement(text)
            except InvalidRequirement:  # Old packages have such; installers pass over them too.
                continue
            if holds(str(requirement.marker or ""), python_version, [extra]):
                yield requirement
                needed = canonicalize_name(requirement.name)
                asked = {(needed, canonicalize_name(each)) for each in requirement.extras}
                parts += asked.difference(parts) if needed in installed else []


def _placeholder(name: str, bounds: SpecifierSet, catalogue: Catalogue) -> Placeholder | str:
    """Of the newest version that the bounds or the manifests name. No index is asked."""
    named = {Version(each.version.removesuffix(".*")) for each in bounds if each.operator != "==="}
    known = known_versions(name, shims_in_wheel(name, catalogue))
    version = max(bounds.filter(named | known), default=None)
    return placeholder_for(name, version, catalogue) if version else f"no known release is {bounds}"
