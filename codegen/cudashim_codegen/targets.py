"""What the search is told about a library and its family: src/search/target.hpp, as data."""

from collections.abc import Iterable
from dataclasses import dataclass

from cudashim.catalogue import Catalogue, Shim
from cudashim.catalogue.common import common
from cudashim.catalogue.generation import LinkStub

DRIVER = "cuda"


@dataclass(frozen=True)
class Target:
    shim: Shim
    whole: str
    other_sonames: tuple[str, ...]
    wheel_folders: tuple[str, ...]
    root_folders: tuple[str, ...]
    standard_places: tuple[str, ...]
    sibling_roots: tuple[str, ...]
    variables: tuple[str, ...]
    opens: tuple[str, ...]
    cure: str
    cure_with_pip: str
    link_stub: LinkStub
    shares_soname: bool
    shares_major: bool
    family: list[Shim]


def target_of(shim: Shim, catalogue: Catalogue) -> Target:
    generation, variant = shim.generation, shim.variant
    places = common().places[shim.system]
    siblings = sorted(catalogue.find(generation.library), key=lambda each: -each.cuda)
    others = [each.variant for each in siblings if each.variant != variant]
    own_names = {variant.soname, *variant.aliases}
    sharing = [other for other in others if own_names & {other.soname, *other.aliases}]
    other_names = (name for other in others for name in (other.soname, *other.aliases))
    # On Linux a run path leads from one wheel to the next. A DLL has none.
    opened = catalogue.needed_by(shim) if shim.system == "windows" else []
    requirement = catalogue.requirement(shim)
    cure = generation.cure or _cure_without_pip(shim)
    with_pip = f"Install it (pip install {requirement})" if requirement else cure
    roots = places.driver_folders if generation.is_driver else places.roots
    wheel_folders = [f for each in (variant, *sharing) for f in each.wheel_folders]
    return Target(
        shim=shim,
        whole=next((each.generation.library for each in _whole_of(shim, catalogue)), ""),
        other_sonames=_unique(name for name in other_names if name not in own_names),
        wheel_folders=_unique([*wheel_folders, *places.wheel_folders] if wheel_folders else []),
        root_folders=places.root_folders + variant.root_folders,
        standard_places=roots + variant.roots,
        sibling_roots=() if generation.is_driver else variant.sibling_roots or places.sibling_roots,
        variables=generation.variables + common().variables,
        opens=tuple(each.soname for each in opened if not each.generation.is_driver),
        cure=cure,
        cure_with_pip=generation.cure or with_pip,
        link_stub=generation.link_stub if shim.system == "linux" else LinkStub(),
        shares_soname=bool(sharing) and not generation.is_driver,
        shares_major=len(catalogue.find(generation.library, shim.cuda)) > 1,
        family=_family_of(shim, catalogue),
    )


def _cure_without_pip(shim: Shim) -> str:
    generation = shim.generation
    if generation.in_toolkit:
        return f"Install the CUDA {shim.cuda} toolkit"
    if not generation.uses_driver and not generation.part_of:
        return "Install it"
    major = "" if generation.version.major is None else f" {generation.version.major}"
    return f"Install {generation.title}{major} for CUDA {shim.cuda}"


def _family_of(shim: Shim, catalogue: Catalogue) -> list[Shim]:
    """Itself, what it needs or uses, and what needs it, unless it comes with the driver."""
    others = [] if shim.generation.is_driver else [e for e in catalogue if e.cuda == shim.cuda]
    users = [other for other in others if shim in catalogue.needed_by(other)]
    parts = [other for other in others if other.generation.part_of == shim.name]
    whole = _whole_of(shim, catalogue)
    driver = catalogue.find(DRIVER, shim.cuda) if shim.generation.uses_driver else []
    return list(dict.fromkeys([shim, *catalogue.needed_by(shim), *users, *driver, *parts, *whole]))


def _whole_of(shim: Shim, catalogue: Catalogue) -> list[Shim]:
    name = shim.generation.part_of
    return [each for each in catalogue.find(name, shim.cuda) if each.name == name]


def _unique(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))
