"""Reading uv.lock, pylock.toml and poetry.lock."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.markers import InvalidMarker, UndefinedComparison, UndefinedEnvironmentName
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ..catalogue.toml_table import Table
from ..errors import UserError
from .pins import Pin
from .target import holds

_SIZE_LIMIT = 64 << 20


@dataclass(frozen=True)
class Lock:
    kind: str  # "uv", "pylock" or "poetry"
    pins: list[Pin]
    uv_options: tuple[str, ...] = ()  # That make `uv sync` choose the same packages.


def read_lock(path: Path, python_version: str, extras: Collection[str]) -> Lock:
    """Its kind is known by its contents."""
    top = Table.load(path, _SIZE_LIMIT)
    if "lock-version" in top.values:
        return Lock("pylock", list(_pylock(top, python_version, extras)))
    if "content-hash" in top.table("metadata").values:
        return Lock("poetry", list(_poetry(top, python_version, extras)))
    if "version" in top.values and "package" in top.values:
        lock = _UvLock(top, python_version, extras)
        options = [lock.option_for(extra, path) for extra in extras]
        options += [f"--project={path.parent}"] if path.parent != Path() else []
        return Lock("uv", lock.pins(), tuple(options))
    raise UserError(
        f"{path}: not a uv.lock, pylock.toml or poetry.lock. For a project, give its folder"
    )


def _pin(package: Table, is_url: bool, is_wanted: bool) -> Pin:
    try:
        version = Version(package.get("version", str, "0"))  # A local project may have none.
    except InvalidVersion as error:
        package.fail("version", str(error))
    return Pin(canonicalize_name(package.get("name", str)), version, is_url, is_wanted)


def _holds(table: Table, key: str, python_version: str, extras: Collection[str]) -> bool:
    try:
        return holds(table.get(key, str, ""), python_version, extras)
    except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName) as error:
        table.fail(key, str(error).partition("\n")[0])


def _pylock(top: Table, python_version: str, extras: Collection[str]) -> Iterator[Pin]:
    if not top.get("lock-version", str).startswith("1."):
        top.fail("lock-version", "this cudashim reads version 1")
    chosen = {*extras, *top.items("default-groups", str)}
    for package in top.tables("packages"):
        is_url = bool({"archive", "directory", "vcs"} & package.values.keys())
        yield _pin(package, is_url, _holds(package, "marker", python_version, chosen))


def _poetry(top: Table, python_version: str, extras: Collection[str]) -> Iterator[Pin]:
    for package in top.tables("package"):
        if isinstance(package.values.get("markers"), dict):  # One for each group that has one.
            markers = package.table("markers")
            groups = package.items("groups", str)
            is_wanted = any(_holds(markers, group, python_version, extras) for group in groups)
        else:
            is_wanted = _holds(package, "markers", python_version, extras)
        is_url = package.table("source").get("type", str, "legacy") != "legacy"
        yield _pin(package, is_url, is_wanted)


class _UvLock:
    """Its markers are on the dependencies, so what is wanted is what the project's own lead to."""

    def __init__(self, top: Table, python_version: str, extras: Collection[str]) -> None:
        if top.get("version", int) != 1:
            top.fail("version", "this cudashim reads version 1 of uv.lock")
        self.packages = top.tables("package")
        self.python_version = python_version
        self.chosen = {"dev", *extras}
        members = top.table("manifest").items("members", str)
        self.roots = [
            package
            for package in self.packages
            if package.get("name", str) in members or "." in package.table("source").values.values()
        ] or self.packages
        # How markers name the extras and groups that exclude each other.
        self.in_markers = {
            f"{kind}-{len(name)}-{name}-{extra}"
            for name in (root.get("name", str) for root in self.roots)
            for kind in ("extra", "group")
            for extra in self.chosen
        }

    def option_for(self, extra: str, path: Path) -> str:
        for option, key in (("--extra", "optional-dependencies"), ("--group", "dev-dependencies")):
            if any(extra in root.table(key).values for root in self.roots):
                return f"{option}={extra}"
        raise UserError(f"{path}: the project has no extra or group called {extra!r}")

    def pins(self) -> list[Pin]:
        wanted = [(root, part) for root in self.roots for part in ("", *self.chosen)]
        for package, part in wanted:
            for dependency in self._dependencies(package, part):
                parts = ("", *dependency.items("extra", str))
                found = ((each, p) for each in self._matching(dependency) for p in parts)
                wanted += [pair for pair in found if pair not in wanted]
        reached = {package for package, _ in wanted}
        return [
            _pin(package, "registry" not in package.table("source").values, package in reached)
            for package in self.packages
        ]

    def _dependencies(self, package: Table, part: str) -> Iterator[Table]:
        """`part` is an extra or a group, or empty for the package's own."""
        listed = [] if part else package.tables("dependencies")
        for key in ("optional-dependencies", "dev-dependencies"):
            listed += package.table(key).tables(part)
        return (d for d in listed if _holds(d, "marker", self.python_version, self.in_markers))

    def _matching(self, dependency: Table) -> Iterator[Table]:
        keys = {"name", "version", "source"} & dependency.values.keys()
        for package in self.packages:
            if all(package.values.get(key) == dependency.values[key] for key in keys):
                yield package
