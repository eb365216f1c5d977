"""NVIDIA's packages, fetched in part and kept in a cache. For `refresh`, tests and benchmarks."""

import asyncio
import contextlib
import fnmatch
import json
import os
import platform
import shutil
import tempfile
import urllib.request
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cudashim.errors import UserError
from cudashim.files import scratch_beside, write_text
from cudashim.layout import cache_folder

if TYPE_CHECKING:
    import unearth

HEADERS = ("*/include/*",)
_LISTING = ".members.json"


def folder_for(package: str, machine: str = "") -> Path:
    return (
        cache_folder()
        / (machine or platform.machine())
        / package.replace(":", "-").replace("=", "_")
    )


def fetch(package: str, patterns: Sequence[str] = ("*",), machine: str = "") -> Path:
    """The folder that holds the matching files of `name==version` or `conda:name==version`.

    Of a wheel only those files are downloaded. A conda package comes whole, without its needs.
    """
    folder = folder_for(package, machine)
    if package.startswith("conda:"):
        if not folder.is_dir():
            with scratch_beside(folder) as scratch:
                install_conda([package.removeprefix("conda:")], scratch / "p", with_needs=False)
                folder.parent.mkdir(parents=True, exist_ok=True)
                (scratch / "p").rename(folder)
        return folder

    listing = folder / _LISTING
    if not listing.is_file() or _lacking(json.loads(listing.read_text()), patterns, folder):
        with _open_wheel(package, machine or platform.machine()) as wheel:
            files = [member.filename for member in wheel.infolist() if not member.is_dir()]
            for name in _lacking(files, patterns, folder):
                _extract(wheel, name, folder)
        write_text(listing, json.dumps(files))
    return folder


def members(package: str, machine: str = "") -> list[str]:
    """The names of all files in a wheel."""
    return list(json.loads((fetch(package, [], machine) / _LISTING).read_text()))


def versions(name: str) -> list[str]:
    """All that the index has of `name` or `conda:name`, for x86-64 Linux."""
    if name.startswith("conda:"):
        import rattler

        gateway = rattler.Gateway(cache_dir=cache_folder() / "conda-index")
        subdirs = [rattler.Subdir("linux-64"), rattler.Subdir("noarch")]
        query = gateway.query(
            ["conda-forge"], subdirs, [name.removeprefix("conda:")], recursive=False
        )
        found = [str(record.version) for subdir in asyncio.run(query) for record in subdir]
    else:
        found = [str(each.version) for each in _finder("x86_64").find_matches(name)]
    if not found:
        raise UserError(f"the package index has no release of {name}")
    return found


def install_conda(
    specs: Sequence[str], prefix: Path, with_needs: bool = True, cuda: str = "", subdir: str = ""
) -> None:
    """Installs from conda-forge. `cuda` is the driver's CUDA version that the solver is to assume."""
    import rattler

    async def install() -> None:
        own = rattler.Subdir(subdir) if subdir else rattler.Subdir.current()
        subdirs = [own, rattler.Subdir("noarch")]
        gateway = rattler.Gateway(cache_dir=cache_folder() / "conda-index")
        if with_needs:
            overrides = rattler.VirtualPackageOverrides(
                cuda=rattler.Override.string(cuda) if cuda else None
            )
            virtual = rattler.VirtualPackage.detect(overrides)
            records = await rattler.solve(
                ["conda-forge"], specs, gateway, subdirs, virtual_packages=virtual
            )
        else:
            found = await gateway.query(["conda-forge"], subdirs, specs, recursive=False)
            builds = [record for subdir in found for record in subdir]
            if not builds:
                raise UserError(f"conda-forge has no {' '.join(specs)}")
            records = [max(builds, key=lambda record: (record.version, record.build_number))]
        with tempfile.TemporaryDirectory(dir=cache_folder()) as downloads:
            await rattler.install(
                records, prefix, cache_dir=Path(downloads), platform=own, show_progress=False
            )

    cache_folder().mkdir(parents=True, exist_ok=True)
    asyncio.run(install())


def _lacking(members: Sequence[str], patterns: Sequence[str], folder: Path) -> list[str]:
    wanted = (name for name in members if any(fnmatch.fnmatchcase(name, p) for p in patterns))
    return [name for name in wanted if not (folder / name).exists()]


def _extract(wheel: zipfile.ZipFile, name: str, folder: Path) -> None:
    if name.startswith("/") or ".." in name.split("/"):
        raise UserError(f"the wheel has a member outside itself: {name!r}")
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_beside(path) as scratch:
        with wheel.open(name) as source, (scratch / "file").open("wb") as copy:
            shutil.copyfileobj(source, copy, 1 << 20)
        (scratch / "file").chmod(0o755 if "/bin/" in name else 0o644)
        (scratch / "file").rename(path)


def _finder(machine: str) -> "unearth.PackageFinder":
    import unearth

    tags = [f"manylinux_2_{minor}_{machine}" for minor in range(39, 4, -1)]
    tags += [f"manylinux{year}_{machine}" for year in ("2014", "2010", "1")]
    index = os.environ.get("PIP_INDEX_URL")
    return unearth.PackageFinder(
        index_urls=[index] if index else [],
        target_python=unearth.TargetPython(
            platforms=[machine] if machine.startswith("win") else tags
        ),
        only_binary=[":all:"],
    )


@contextlib.contextmanager
def _open_wheel(package: str, machine: str) -> Iterator[zipfile.ZipFile]:
    import remotezip
    import requests

    best = _finder(machine).find_best_match(package, allow_yanked=True).best
    if best is None:
        raise UserError(f"the package index has no wheel of {package} for {machine}")
    with contextlib.ExitStack() as stack:
        session = stack.enter_context(requests.Session())
        try:
            wheel = remotezip.RemoteZip(
                best.link.url_without_fragment, session=session, timeout=300
            )
        except remotezip.RangeNotSupported:
            copy = stack.enter_context(tempfile.TemporaryFile())
            with urllib.request.urlopen(best.link.url_without_fragment, timeout=300) as response:
                shutil.copyfileobj(response, copy)
            wheel = zipfile.ZipFile(copy)
        yield stack.enter_context(wheel)
