"""What a description says about a library. docs/descriptions.md explains each field's key."""

from dataclasses import dataclass, field
from pathlib import Path

from . import shapes
from .absent_rules import AbsentRules


@dataclass(frozen=True)
class Variant:
    """The facts that can differ between the CUDA majors and the systems of one generation."""

    soname: str  # On Windows, the DLL's name.
    version_node: str
    wheel: str
    wheel_versions: str
    wheel_folders: tuple[str, ...]
    root_folders: tuple[str, ...]
    roots: tuple[str, ...]
    sibling_roots: tuple[str, ...]
    plugins: tuple[str, ...]
    required_plugins: tuple[str, ...]
    declare: dict[str, str]
    aliases: tuple[str, ...] = ()
    links: tuple[str, ...] = ()  # The libraries that the loader brings in with the real one.
    own_functions: tuple[str, ...] = ()  # Those that this system has beyond the manifest.
    wheel_folder_by_version: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Headers:
    before: tuple[str, ...]
    files: tuple[str, ...]
    optional: tuple[str, ...]
    apart: tuple[str, ...]
    passes: tuple[tuple[str, ...], ...]
    language: str
    uses_system: bool
    match: tuple[str, ...]
    error_enum: str
    release_typedefs: str
    function_typedefs: str


@dataclass(frozen=True)
class VersionQuery:
    """How to ask the real library for its release."""

    function: str
    style: str


@dataclass(frozen=True)
class Version:
    macros: tuple[str, ...]
    scale: tuple[int, ...]
    major: int | None  # The only major release that has this SONAME.
    query: VersionQuery | None


@dataclass(frozen=True)
class LinkStub:
    text: str = ""
    function: str = ""
    returns: int = 0


@dataclass(frozen=True, eq=False)
class Generation:
    """One SONAME of a library, with the CUDA majors that it serves."""

    path: Path  # Of the description.
    library: str  # The name that users type. It covers all generations.
    name: (
        str  # In the shim's files and symbols: the library's, unless two generations share a major.
    )
    soname: str
    majors: tuple[int, ...]
    variants: dict[tuple[str, int], Variant]  # By system and CUDA major.
    title: str
    is_driver: bool
    uses_driver: bool
    is_optional: bool
    part_of: str
    in_toolkit: bool
    consequence: str
    cure: str
    needs: tuple[str, ...]
    variables: tuple[str, ...]
    toolkit_extra: str
    wheel_also_holds: tuple[str, ...]
    wheel_has_more: bool
    auxiliary_files: tuple[str, ...]
    static_marks: tuple[str, ...]
    cmake_name: str
    cmake_links: tuple[str, ...]
    headers: Headers
    version: Version
    undeclared: dict[str, str]
    private_data: tuple[str, ...]
    shared_data: dict[str, int]
    shared_data_starts_as_zero: bool
    private_functions: tuple[str, ...]
    private_versions: tuple[str, ...]
    link_stub: LinkStub
    absent: AbsentRules

    @property
    def loads_at_start(self) -> bool:
        """A constant is read without a call, and a part may do its work by being loaded."""
        return bool(self.part_of or (self.shared_data and not self.shared_data_starts_as_zero))

    @property
    def manifest_path(self) -> Path:
        """cudart.12.manifest for libcudart.so.12."""
        stem, _, version = self.soname.removeprefix("lib").rpartition(".so")
        return self.path.with_name(f"{stem}{version}.manifest")

    @property
    def windows_functions_path(self) -> Path:
        """The names that only the DLL exports, where they are too many for the description."""
        return self.manifest_path.with_suffix(".windows")

    def undeclared_type(self, function: str) -> str:
        rules = self.undeclared.items()
        return next(
            (c_type for pattern, c_type in rules if shapes.matches(function, [pattern])), ""
        )
