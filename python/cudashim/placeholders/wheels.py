"""Which of NVIDIA's wheels can have a placeholder, and the files of one."""

import re
import stat
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from .. import __version__, wheel_record
from ..catalogue import Catalogue, Shim
from ..shipping import tags
from ..shipping.binaries import read_binary
from .mark import LOCAL_VERSION, marked, reinstall_command

_OLDEST_GLIBC = 17
_NVIDIAS_NAMES = re.compile(r"nvidia-|cutensor")


@dataclass(frozen=True)
class Placeholder:
    name: str
    version: Version  # That of the real wheel.
    shims: tuple[Shim, ...]
    spares: tuple[tuple[str, Path], ...]  # Their paths under site-packages, and their drop-ins.

    @property
    def stem(self) -> str:
        """How the names of its wheel and of its .dist-info folder begin."""
        return f"{self.name.replace('-', '_')}-{self.version}+{LOCAL_VERSION}"

    @property
    def is_newer_than_known(self) -> bool:
        return all(self.version > known for known in known_versions(self.name, self.shims))


def is_nvidias_wheel(name: str) -> bool:
    return _NVIDIAS_NAMES.match(name) is not None


def shims_in_wheel(name: str, catalogue: Catalogue) -> list[Shim]:
    """In any of its releases."""
    return [shim for shim in catalogue if shim.variant.wheel == name]


def known_versions(name: str, shims: Collection[Shim]) -> set[Version]:
    """The releases of the wheel that the shims' manifests were made from."""
    sources = (source.partition("==") for shim in shims for source in shim.manifest.sources)
    return {Version(version) for package, _, version in sources if package == name}


def placeholder_for(name: str, version: Version, catalogue: Catalogue) -> Placeholder | str:
    """Or the reason why the real wheel has to stay."""
    version = Version(version.public)
    shims = shims_in_wheel(name, catalogue)
    if not shims:
        return "it holds no library that has a shim"
    if any(shim.generation.wheel_has_more for shim in shims):
        return "it also holds Python code or a compiler"
    shims = [shim for shim in shims if _is_within(version, shim.variant.wheel_versions)]
    if not shims:
        return "the libraries in this release of it have no shim"
    if not all(shim.file("dropin").is_file() for shim in shims):
        return "this build of cudashim lacks its drop-ins"
    spares = {
        f"{_folder_of(shim, version)}/{place}": file
        for shim in shims
        for place, file in spares_of(shim, catalogue).items()
    }
    return Placeholder(name, version, tuple(shims), tuple(spares.items()))


def spares_of(shim: Shim, catalogue: Catalogue) -> dict[str, Path]:
    """The drop-ins that let it load where other wheels are missing, by their paths from its folder."""
    return {
        f"{shim.spare_folder(each)}/{each.soname}": each.file("dropin")
        for each in catalogue.brought_by(shim)
        if each.variant.wheel != shim.variant.wheel and each.file("dropin").is_file()
    }


def files_of(placeholder: Placeholder, needs: Collection[str], pip: str) -> dict[str, bytes]:
    """All but RECORD, by their paths under site-packages. `needs` are the wheels that it requires."""
    command = reinstall_command(pip, [(placeholder.name, str(placeholder.version))])
    files = {name: file.read_bytes() for name, file in placeholder.spares}
    for shim in placeholder.shims:
        folder = _folder_of(shim, placeholder.version)
        files[f"{folder}/{shim.soname}"] = marked(shim.file("dropin").read_bytes(), command)
        # Programs find the older wheels by `import nvidia.cublas.lib`, and read its __file__.
        if re.fullmatch(r"nvidia/(?!cu\d+/)\w+/lib", folder):
            files[f"{folder}/__init__.py"] = files[f"{folder.removesuffix('/lib')}/__init__.py"] = (
                b""
            )
    metadata = [
        "Metadata-Version: 2.1",
        f"Name: {placeholder.name}",
        f"Version: {placeholder.version}+{LOCAL_VERSION}",
        f"Summary: A placeholder, with nothing of NVIDIA's. For the real wheel: {command}",
        "Classifier: Private :: Do Not Upload",
        *(f"Requires-Dist: {name}" for name in sorted(needs)),
    ]
    wheel = [
        "Wheel-Version: 1.0",
        f"Generator: cudashim {__version__}",
        "Root-Is-Purelib: false",
        f"Tag: {_tag_of(placeholder)}",
    ]
    for name, lines in (("METADATA", metadata), ("WHEEL", wheel)):
        files[f"{placeholder.stem}.dist-info/{name}"] = "\n".join([*lines, ""]).encode()
    return files


def with_record(placeholder: Placeholder, files: dict[str, bytes]) -> dict[str, bytes]:
    record = f"{placeholder.stem}.dist-info/RECORD"
    rows = [wheel_record.row_for(name, data) for name, data in files.items()]
    return files | {record: wheel_record.serialise([*rows, [record, "", ""]])}


def write_wheel(placeholder: Placeholder, needs: Collection[str], pip: str, folder: Path) -> Path:
    """The same bytes each time."""
    path = folder / f"{placeholder.stem}-{_tag_of(placeholder)}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in with_record(placeholder, files_of(placeholder, needs, pip)).items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | 0o644) << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED)
    return path


def _is_within(version: Version, bounds: str) -> bool:
    return SpecifierSet(bounds).contains(version, prereleases=True)


def _folder_of(shim: Shim, version: Version) -> str:
    moved = shim.variant.wheel_folder_by_version.items()
    usual = shim.variant.wheel_folders[0]
    return next((folder for bounds, folder in moved if _is_within(version, bounds)), usual)


def _tag_of(placeholder: Placeholder) -> str:
    drop_ins = list(filter(None, (read_binary(shim.file("dropin")) for shim in placeholder.shims)))
    glibc = max(_OLDEST_GLIBC, tags.newest_glibc(drop_ins))
    return f"py3-none-manylinux_2_{glibc}_{drop_ins[0].cpu}"
