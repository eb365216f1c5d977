"""What the search is told about a library and its family: src/locate/target.hpp, as data."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import UserError
from .description import Build, Description


@dataclass(frozen=True)
class Target:
    description: Description
    cuda: int
    build: Build
    private_soname: str
    other_sonames: tuple[str, ...]
    wheel_folders: tuple[str, ...]
    opens: tuple[str, ...]
    cure: str
    shares_soname: bool
    family: tuple[str, ...]


def target_of(description: Description, cuda: int, known: Mapping[str, Description]) -> Target:
    build = description.builds[cuda]
    others = [
        other for major, other in sorted(description.builds.items(), reverse=True) if major != cuda
    ]
    own_names = {build.soname, *build.aliases}
    sharing = [o for o in others if own_names & {o.soname, *o.aliases} and o != build]
    other_names = (name for o in others for name in (o.soname, *o.aliases) if name not in own_names)
    # On Linux a run path leads from one wheel to the next. A DLL has none.
    opened = needed_by(description, cuda, known) if description.system == "windows" else []
    folders = [folder for each in (build, *sharing) for folder in each.wheel_folders]
    install = f"Install it (pip install {build.wheel})" if build.wheel else "Install it"
    return Target(
        description=description,
        cuda=cuda,
        build=build,
        private_soname=description.private_soname(cuda),
        other_sonames=tuple(dict.fromkeys(other_names)),
        wheel_folders=tuple(dict.fromkeys(folders)),
        opens=tuple(each.builds[cuda].soname for each in opened if not each.is_driver),
        cure=description.cure or install,
        shares_soname=bool(sharing) and not description.is_driver,
        family=tuple(relative.name for relative in family_of(description, cuda, known)),
    )


def needed_by(
    description: Description, cuda: int, known: Mapping[str, Description]
) -> list[Description]:
    """All that it needs, directly or not."""
    found = [description]
    for library in found:
        for name in library.needs:
            if name.lower() not in known:
                raise UserError(f"{library.path}: needs: unknown library {name!r}")
            needed = known[name.lower()]
            if cuda in needed.builds and needed not in found:
                found.append(needed)
    return found[1:]


def family_of(
    description: Description, cuda: int, known: Mapping[str, Description]
) -> list[Description]:
    """Itself, what it needs, and what needs it. The driver's place says nothing of a toolkit's."""
    needed = needed_by(description, cuda, known)
    users = [
        other
        for other in known.values()
        if cuda in other.builds
        and not description.is_driver
        and description in needed_by(other, cuda, known)
    ]
    return [description, *needed, *(user for user in users if user not in needed)]
