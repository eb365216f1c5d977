"""`cudashim generate`: a user's headers to manifests, C++ and a CMake project that builds them."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from cudashim import __version__
from cudashim.catalogue.description import Description, read_description, shipped, shipped_named
from cudashim.catalogue.manifest import format_manifest, shipped_manifest
from cudashim.catalogue.release import Release
from cudashim.errors import UserError
from cudashim.files import write_text
from cudashim.installation import Includes, find_includes, find_library_folders
from cudashim.layout import CUDA_MAJORS, SOURCES, SYSTEMS
from cudashim.output import output_folder

from .exports import Exports, find_library_file, read_exports
from .headers import find_header
from .render import Shim, fill, render_shims
from .scan import OtherMajorError, scan


def generate(
    output: Path,
    include: Sequence[Path],
    library_dirs: Sequence[Path] = (),
    only: Sequence[str] = (),
    descriptions: Sequence[Path] = (),
    cuda: int | None = None,
) -> list[Shim]:
    own = [read_description(path) for path in descriptions]
    includes = find_includes(include or [path.parent for path in descriptions], cuda)
    folders = find_library_folders(library_dirs)
    chosen = _choose(own, only, includes)
    release = includes.cuda or _release_without_headers(chosen, own)
    shims = []
    for description in chosen:
        if release.major not in description.builds:
            raise UserError(f"{description.name} does not exist for CUDA {release.major}")
        exports = _exports_of(description, release.major, folders)
        try:
            own_release = _assumed_release(description, release)
            manifest = scan(description, release.major, includes.all, exports, release, own_release)
        except OtherMajorError:
            if own or only or len(chosen) == 1:
                raise
            continue
        shims.append(Shim(description, manifest, release.major))
    if folders and not any(
        find_library_file(s.description.builds[s.cuda].soname, folders) for s in shims
    ):
        wanted = ", ".join(shim.description.builds[shim.cuda].soname for shim in shims)
        raise UserError(
            f"{', '.join(map(str, library_dirs))} holds none of {wanted} (--library-dir is for ELF alone)"
        )
    parts = ("cmake", "generated", "include", "src", "stubs")
    with output_folder(output, ".cudashim-generated", clears=parts) as folder:
        _write_project(shims, folder)
    return shims


def _choose(
    own: Sequence[Description], only: Sequence[str], includes: Includes
) -> list[Description]:
    chosen: dict[str, Description] = {}
    for description in own:
        if chosen.setdefault(description.name.lower(), description) is not description:
            raise UserError(f"{description.path}: name: {description.name} is described twice")
    for name in only:
        if name.lower() not in chosen:
            chosen[name.lower()] = shipped_named(name)
    if chosen:
        return list(chosen.values())
    found = [
        description
        for description in shipped().values()
        if find_header(description.headers.files[0], includes.named)
        and (includes.cuda is None or includes.cuda.major in description.builds)
    ]
    if not found:
        raise UserError(
            f"no CUDA headers in {includes.named[0]}: expected cuda.h, cuda_runtime_api.h or a "
            "library's header, in it or under include/"
        )
    return found


def _assumed_release(description: Description, cuda: Release) -> Release:
    """For headers that name no release. cuFile counts its own, so there the newest is assumed."""
    if description is not shipped().get(description.name.lower()):
        return cuda if description.in_toolkit else Release(0)
    newest = shipped_manifest(description, cuda.major).release
    return cuda if description.is_driver or newest.major == cuda.major else newest


def _release_without_headers(chosen: Sequence[Description], own: Sequence[Description]) -> Release:
    for description in chosen:
        if description not in own:
            header = description.headers.files[0]
            raise UserError(
                f"cannot tell which CUDA {header} is for: found no cuda.h or cuda_runtime_api.h "
                "that defines a version. Add the runtime's headers with --include, or give --cuda"
            )
    return Release(max(set(CUDA_MAJORS).intersection(*(each.builds for each in own)), default=0))


def _exports_of(description: Description, cuda: int, folders: Sequence[Path]) -> Exports | None:
    soname = description.builds[cuda].soname
    path = find_library_file(soname, folders)
    if path is None:
        return None
    exports = read_exports(path)
    if exports.is_shim:
        raise UserError(f"{path} is a cudashim stub; --library-dir wants the real library")
    if exports.soname not in ("", soname):
        raise UserError(f"{path} is {exports.soname!r}, but the headers call for {soname}")
    return exports


def _write_project(shims: Sequence[Shim], folder: Path) -> None:
    for shim in shims:
        name = shim.description.manifest_name(shim.cuda)
        write_text(folder / "stubs" / shim.description.name / name, format_manifest(shim.manifest))
    for system in SYSTEMS:
        render_shims(shims, system, folder / "generated" / system)
    for part in ("src", "include", "cmake"):
        shutil.copytree(SOURCES / part, folder / part, copy_function=shutil.copyfile)
    write_text(folder / "CMakeLists.txt", fill("CMakeLists.txt", version=__version__))
