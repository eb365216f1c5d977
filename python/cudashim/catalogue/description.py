"""A library's description: all that is particular to it. docs/descriptions.md has the format."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import UserError
from ..layout import CUDA_MAJORS, STUBS
from . import shapes
from .absent_rules import AbsentRules, read_absent_rules
from .toml_table import Table

FORMAT = 1
_BUILD_KEYS = "soname version_node wheel wheel_versions wheel_folders plugins required_plugins declare windows"
_WINDOWS_KEYS = "dll aliases wheel_folders plugins required_plugins functions"
_DLL_FOLDERS = ("bin/x86_64", "bin/x64", "bin")  # Where a wheel for Linux has lib.


@dataclass(frozen=True)
class Build:
    """What differs between CUDA majors."""

    soname: str  # On Windows, the DLL's name.
    version_node: str
    wheel: str
    wheel_versions: (
        str  # Those that have this SONAME for this major, where the name leaves it open.
    )
    wheel_folders: tuple[str, ...]
    plugins: tuple[str, ...]
    required_plugins: tuple[str, ...]
    declare: dict[str, str]
    aliases: tuple[str, ...] = ()
    own_functions: tuple[str, ...] = ()  # That this system has beyond the manifest.
    windows: "Build | None" = None


@dataclass(frozen=True)
class Headers:
    files: tuple[str, ...]
    optional: tuple[str, ...]
    apart: tuple[str, ...]
    passes: tuple[tuple[str, ...], ...]
    language: str
    uses_system: bool
    match: tuple[str, ...]
    error_enum: str
    release_typedefs: str


@dataclass(frozen=True)
class Version:
    macros: tuple[str, ...]
    scale: tuple[int, ...]
    major: int | None


@dataclass(frozen=True)
class LinkStub:
    text: str
    function: str
    returns: int


@dataclass(frozen=True)
class Description:
    path: Path
    name: str
    title: str
    is_driver: bool
    in_toolkit: bool
    consequence: str
    cure: str
    needs: tuple[str, ...]
    toolkit_extra: str  # The extra of the package cuda-toolkit that brings its wheel.
    wheel_also_holds: tuple[str, ...]  # Libraries that have no shim.
    builds: dict[int, Build]
    headers: Headers
    version: Version
    undeclared: dict[str, str]
    private_data: tuple[str, ...]
    shared_data: dict[str, int]
    private_functions: tuple[str, ...]
    link_stub: LinkStub
    absent: AbsentRules
    system: str = "linux"

    def on(self, system: str) -> "Description":
        """With the builds of that system, of which there may be none."""
        if system == self.system:
            return self
        builds = {cuda: build.windows for cuda, build in self.builds.items() if build.windows}
        return dataclasses.replace(
            self, system=system, builds=builds, link_stub=LinkStub("", "", 0)
        )

    def undeclared_type(self, function: str) -> str:
        rules = self.undeclared.items()
        return next(
            (c_type for pattern, c_type in rules if shapes.matches(function, [pattern])), ""
        )

    def private_soname(self, cuda: int) -> str:
        if self.system == "windows":  # Its loader knows a DLL by its name alone.
            return f"shim_{self.name}_{cuda}.dll"
        soname = self.builds[cuda].soname
        return f"libshim_{self.name}{soname[soname.rindex('.so') :]}"

    def private_node(self, cuda: int) -> str:
        """The private form's symbol version, where the real library has one."""
        return f"CUDASHIM_{self.name.upper()}_{cuda}"

    def manifest_name(self, cuda: int) -> str:
        """What comes with the driver serves every CUDA major."""
        return "all.manifest" if self.is_driver else f"cuda{cuda}.manifest"


def read_description(path: Path) -> Description:
    top = Table.load(path)
    # First, since a newer format may have keys that this release would call misspelt.
    if top.values.get("format", FORMAT) != FORMAT and top.get("format", int) > FORMAT:
        top.fail("format", f"this cudashim reads format {FORMAT}; upgrade it to read this file")
    top.allow(
        "format name title driver toolkit consequence cure needs cuda headers version undeclared private_data "
        f"shared_data private_functions link_stub absent toolkit_extra wheel_also_holds {_BUILD_KEYS}"
    )
    top.number("format", 1, FORMAT)
    name = top.get("name", str, shape=shapes.LIBRARY_NAME)
    if name.lower() == "locator":
        top.fail("name", "libshim_locator.so is taken; choose another name")
    absent = read_absent_rules(top.table("absent"))
    shared = top.table("shared_data")
    builds = _builds(top)
    if shared.values and any(build.windows for build in builds.values()):
        top.fail("shared_data", "a DLL's variables cannot be shared; remove this or `windows`")
    return Description(
        path=path,
        name=name,
        title=top.get("title", str, name, shapes.LINE),
        is_driver=top.get("driver", bool, False),
        in_toolkit=top.get("toolkit", bool, False),
        consequence=top.get("consequence", str, "calls to it will fail", shapes.LINE),
        cure=top.get("cure", str, "", shapes.LINE),
        needs=top.items("needs", str, shapes.LIBRARY_NAME),
        toolkit_extra=top.get("toolkit_extra", str, "", shapes.PACKAGE),
        wheel_also_holds=top.items("wheel_also_holds", str, shapes.FILE_PATTERN),
        builds=builds,
        headers=_headers(top.table("headers"), absent.status),
        version=_version(top.table("version")),
        undeclared=_types(top.table("undeclared"), shapes.NAME_PATTERN),
        private_data=top.items("private_data", str, shapes.NAME_PATTERN),
        shared_data={key: shared.number(key, 1, 4096) for key in shared.keys(shapes.IDENTIFIER)},
        private_functions=top.items("private_functions", str, shapes.NAME_PATTERN),
        link_stub=_link_stub(top.table("link_stub")),
        absent=absent,
    )


@functools.cache
def shipped() -> dict[str, Description]:
    """The libraries in stubs/, by their names in lower case."""
    found = (read_description(path) for path in sorted(STUBS.glob("*/description.toml")))
    return {description.name.lower(): description for description in found}


def on_system(descriptions: Mapping[str, Description], system: str) -> dict[str, Description]:
    return {name: description.on(system) for name, description in descriptions.items()}


def shipped_named(name: str) -> Description:
    if name.lower() not in shipped():
        known = " ".join(description.name for description in shipped().values())
        raise UserError(f"unknown library {name!r}; the libraries are: {known}")
    return shipped()[name.lower()]


def _builds(top: Table) -> dict[int, Build]:
    majors = top.table("cuda")
    majors.allow(" ".join(map(str, CUDA_MAJORS)))
    if not majors.values:
        return dict.fromkeys(CUDA_MAJORS, _build(top, top))
    for major in majors.values:
        majors.table(major).allow(_BUILD_KEYS)
    return {int(major): _build(top, majors.table(major)) for major in sorted(majors.values)}


def _holder(key: str, top: Table, own: Table) -> Table:
    """A major's own value goes before the one for all."""
    return top if key in top.values and key not in own.values else own


def _build(top: Table, own: Table) -> Build:
    holder = functools.partial(_holder, top=top, own=own)
    soname = holder("soname").get("soname", str, shape=shapes.SONAME)
    node = holder("version_node").get("version_node", str, "").replace("{soname}", soname)
    if not shapes.VERSION_NODE.fits(node):
        holder("version_node").fail("version_node", f"is not {shapes.VERSION_NODE.description}")
    build = Build(
        soname=soname,
        version_node=node,
        wheel=holder("wheel").get("wheel", str, "", shapes.PACKAGE),
        wheel_versions=holder("wheel_versions").get("wheel_versions", str, "", shapes.BOUNDS),
        wheel_folders=holder("wheel_folders").items("wheel_folders", str, shapes.RELATIVE_PATH),
        plugins=holder("plugins").items("plugins", str, shapes.FILE_PATTERN),
        required_plugins=holder("required_plugins").items("required_plugins", str, shapes.SONAME),
        declare=_types(top.table("declare"), shapes.IDENTIFIER)
        | _types(own.table("declare"), shapes.IDENTIFIER),
    )
    return dataclasses.replace(
        build, windows=_windows_build(top.table("windows"), own.table("windows"), build)
    )


def _windows_build(top: Table, own: Table, linux: Build) -> Build | None:
    top.allow(_WINDOWS_KEYS)
    own.allow(_WINDOWS_KEYS)
    if not top.values and not own.values:
        return None

    def items(key: str, shape: shapes.Shape, default: tuple[str, ...] = ()) -> tuple[str, ...]:
        return _holder(key, top, own).items(key, str, shape, default)

    homes = (folder.removesuffix("/lib") for folder in linux.wheel_folders)
    folders = tuple(f"{home}/{folder}" for home in homes for folder in _DLL_FOLDERS)
    return dataclasses.replace(
        linux,
        soname=_holder("dll", top, own).get("dll", str, shape=shapes.DLL),
        version_node="",
        aliases=items("aliases", shapes.DLL_PATTERN),
        wheel_folders=items("wheel_folders", shapes.RELATIVE_PATH, folders),
        plugins=items("plugins", shapes.DLL_PATTERN),
        required_plugins=items("required_plugins", shapes.DLL),
        own_functions=items("functions", shapes.IDENTIFIER),
    )


def _types(table: Table, shape: shapes.Shape) -> dict[str, str]:
    return {
        key: shapes.spelling(table.get(key, str, shape=shapes.TYPE)) for key in table.keys(shape)
    }


def _headers(table: Table, status: str) -> Headers:
    table.allow("files optional apart passes language system match error_enum release_typedefs")
    files = table.items("files", str, shapes.HEADER)
    if not files:
        table.fail("files", "name at least one header")
    language = table.get("language", str, "c")
    if language not in ("c", "c23", "c++"):
        table.fail("language", 'must be "c", "c23" or "c++"')
    passes = [
        Table({"passes": macros}, table.path, table.where).items("passes", str, shapes.DEFINITION)
        for macros in table.items("passes", list)
    ]
    return Headers(
        files=files,
        optional=table.items("optional", str, shapes.RELATIVE_PATH),
        apart=table.items("apart", str, shapes.RELATIVE_PATH),
        passes=tuple(passes) or ((),),
        language=language,
        uses_system=table.get("system", bool, True),
        match=table.items("match", str, shapes.NAME_PATTERN),
        error_enum=table.get("error_enum", str, status, shapes.IDENTIFIER),
        release_typedefs=table.get("release_typedefs", str, "", shapes.IDENTIFIER),
    )


def _version(table: Table) -> Version:
    table.allow("macros scale major")
    version = Version(
        macros=table.items("macros", str, shapes.IDENTIFIER),
        scale=table.items("scale", int, default=(10000, 100, 1)),
        major=table.get("major", int) if "major" in table.values else None,
    )
    if len(version.macros) > 3:
        table.fail("macros", "give one macro for the whole number, or one for each of its parts")
    if not 1 <= len(version.scale) <= 3 or not all(0 < step <= 10**9 for step in version.scale):
        table.fail("scale", "give what major, minor and patch each count for, such as [1000, 10]")
    return version


def _link_stub(table: Table) -> LinkStub:
    table.allow("text function returns")
    return LinkStub(
        text=table.get("text", str, "", shapes.LINE),
        function=table.get("function", str, "", shapes.IDENTIFIER),
        returns=table.number("returns", 0, 65535, 0),
    )
