"""The packages that a Python can import, and their binaries, read from the disk alone."""

import glob
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_BINARY_IN_RECORD = re.compile(r"\.so(?:\.\d+)*(?=,)")
_BINARY = re.compile(r".*\.so(\.\d+)*")
_MOST_FOLDERS = 2000  # That are read in a package which has no RECORD.


class Package(NamedTuple):
    name: str
    metadata: str
    binaries: list[str]
    site: str = ""  # The folder that it is imported from.


def active_python() -> str | None:
    """That of the activated virtual or conda environment."""
    home = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    return f"{home}/bin/python" if home else None


def packages_of(python: str, script_folders: Sequence[str]) -> Iterator[Package]:
    sites = sites_of(python)
    named = [folder for site in sites for folder in _named_by_pth_files(site)]
    named += filter(None, os.environ.get("PYTHONPATH", "").split(":"))
    installed = dict.fromkeys(map(os.path.abspath, [*named, *sites]))
    for folder in installed:
        yield from _packages_in(folder, has_namespaces=True)
    for folder in dict.fromkeys(script_folders or ["."]):
        if os.path.abspath(folder) not in installed:
            yield from _packages_in(os.path.abspath(folder), has_namespaces=False)


def sites_of(python: str) -> list[str]:
    prefix = os.path.dirname(os.path.dirname(python))
    settings = dict(re.findall(r"^([\w-]+) *= *(.*?)\s*$", _text(f"{prefix}/pyvenv.cfg"), re.M))
    real = os.path.realpath(python)
    number = re.search(r"\d+\.\d+t?$", real)
    version = number[0] if number else "3*"
    own = _sites_under(prefix, "3*") if settings else []
    if settings and settings.get("include-system-site-packages", "").lower() != "true":
        return own
    base = os.path.dirname(settings.get("home") or os.path.dirname(real))
    shared = _sites_under(base, version)
    if base == "/usr":  # Debian's and Fedora's system Python
        shared += [*_sites_under("/usr/local", version), *_sites_under(base, "3")]
    # A launcher such as pyenv's has no packages beside it, and most likely started us as well.
    shared = shared or [path for path in sys.path if path.endswith("-packages")]
    user = os.environ.get("PYTHONUSERBASE") or os.path.expanduser("~/.local")
    return [*own, *_sites_under(user, version), *shared]


def _sites_under(prefix: str, version: str) -> list[str]:
    found = glob.glob(f"{glob.escape(prefix)}/lib*/py*{version}/*-packages")
    return sorted(set(map(os.path.realpath, found)))


def _named_by_pth_files(site: str) -> Iterator[str]:
    for file in glob.glob(f"{glob.escape(site)}/*.pth"):
        for line in _text(file).splitlines():
            if line.strip() and not line.startswith(("#", "import ", "import\t")):
                yield os.path.join(site, line.strip())


def _packages_in(folder: str, has_namespaces: bool) -> Iterator[Package]:
    """Without `has_namespaces` a folder counts only if it has an __init__.py."""
    try:
        entries = sorted(os.listdir(folder))
    except OSError:
        return
    records = ""
    for entry in (entry for entry in entries if entry.endswith(".dist-info")):
        record = "\n" + _text(f"{folder}/{entry}/RECORD")
        records += record
        ends = (match.end() for match in _BINARY_IN_RECORD.finditer(record))
        files = [f"{folder}/{record[record.rfind(chr(10), 0, end) + 1 : end]}" for end in ends]
        yield Package(entry.partition("-")[0], _text(f"{folder}/{entry}/METADATA"), files, folder)
    for entry in entries:
        path = f"{folder}/{entry}"
        if _BINARY.fullmatch(entry) and f"\n{entry}," not in records:
            yield Package(entry, "", [path])
        elif not entry.isidentifier() or f"\n{entry}/" in records:
            continue
        elif has_namespaces or os.path.exists(f"{path}/__init__.py"):
            yield Package(entry, "", list(_binaries_under(path)), folder)


def _binaries_under(folder: str) -> Iterable[str]:
    folders = itertools.islice(os.walk(folder), _MOST_FOLDERS)
    return (
        f"{home}/{name}" for home, _, names in folders for name in names if _BINARY.fullmatch(name)
    )


def _text(path: str) -> str:
    """Empty if it cannot be read: that is one piece of evidence less, and no reason to stop."""
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""
