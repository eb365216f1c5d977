"""A manifest: a library's functions and status codes, as sorted text."""

import dataclasses
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cudashim.errors import UserError
from cudashim.files import read_text

from . import shapes
from .release import Release

FORMAT = 2  # Format 1 has no `release-for` or `variable` lines.
_spelling = functools.cache(shapes.spelling)
_release = functools.cache(Release.parse)
SIZE_LIMIT = 16 * 1024 * 1024
_KIND = shapes.Shape(
    r"void|integer|pointer|float|double|struct\d+|other|noreturn|described|unknown",
    "a kind of value",
)


@dataclass(frozen=True)
class Function:
    name: str
    since: Release
    kind: str  # Of the value returned. "described": only the description names its type.
    type: str
    node: str = ""  # Its symbol version.


@dataclass(frozen=True)
class Manifest:
    library: str
    release: Release
    version_node: str
    sources: tuple[str, ...]
    functions: dict[str, Function]
    errors: dict[int, str]
    # The symbol versions of the shared variables, where an export table gave them.
    variables: dict[str, str] = dataclasses.field(default_factory=dict)
    # For the CUDA majors whose newest release is not `release`.
    releases: dict[int, Release] = dataclasses.field(default_factory=dict)

    def for_major(self, cuda: int) -> "Manifest":
        return dataclasses.replace(self, release=self.releases.get(cuda, self.release), releases={})


def merge(manifests: Sequence[Manifest]) -> Manifest:
    """The union of releases, given oldest first. The newest has the last word on all but `since`."""
    functions: dict[str, Function] = {}
    errors: dict[int, str] = {}
    for manifest in manifests:
        errors |= manifest.errors
        for name, function in manifest.functions.items():
            older = functions.get(name, function)
            is_vaguer = function.kind in ("described", "unknown") and older.kind != "unknown"
            best = older if is_vaguer else function
            functions[name] = dataclasses.replace(best, since=min(older.since, function.since))
    sources = dict.fromkeys(source for manifest in manifests for source in manifest.sources)
    variables = {name: node for each in manifests for name, node in each.variables.items()}
    return dataclasses.replace(
        manifests[-1],
        sources=tuple(sources),
        functions=functions,
        errors=errors,
        variables=variables,
    )


def format_manifest(manifest: Manifest) -> str:
    lines = [
        "# Written by cudashim. A function's line: name, first release, kind of value, type.",
        f"format {FORMAT}",
        f"library {manifest.library}",
        f"release {manifest.release}",
        *(f"release-for {cuda} {release}" for cuda, release in sorted(manifest.releases.items())),
        f"version-node {manifest.version_node or '-'}",
        *(f"source {source}" for source in manifest.sources),
        *(f"error {code} {name}" for code, name in sorted(manifest.errors.items())),
        *(f"variable {name} {node or '-'}" for name, node in sorted(manifest.variables.items())),
    ]
    for name, function in sorted(manifest.functions.items()):
        node = "" if function.node == manifest.version_node else f"@{function.node}"
        lines.append(
            f"function {name}{node} {function.since} {function.kind} {function.type}".strip()
        )
    return "\n".join(lines) + "\n"


def read_manifest(path: Path) -> Manifest:
    facts: dict[str, str] = {}
    sources: list[str] = []
    functions: dict[str, Function] = {}
    errors: dict[int, str] = {}
    releases: dict[int, Release] = {}
    variables: dict[str, str] = {}
    for number, line in enumerate(read_text(path, SIZE_LIMIT).split("\n"), 1):
        key, _, rest = " ".join(line.split()).partition(" ")
        try:
            if key == "function":
                function = _function(rest, facts.get("version-node", ""))
                functions[function.name] = function
            elif key == "error":
                code, _, name = rest.partition(" ")
                errors[int(code)] = _fitting(name, shapes.IDENTIFIER)
            elif key == "variable":
                name, _, node = rest.partition(" ")
                variables[_fitting(name, shapes.IDENTIFIER)] = _fact("version-node", node)
            elif key == "release-for":
                cuda, _, release = rest.partition(" ")
                releases[int(cuda)] = Release.parse(release)
            elif key == "source":
                sources.append(rest)
            elif key and not key.startswith("#"):
                facts[key] = _fact(key, rest)
        except ValueError as error:
            raise UserError(f"{path}: line {number}: {error}") from error
    for key in ("format", "library", "release", "version-node"):
        if key not in facts:
            raise UserError(f"{path}: the line `{key}` is missing")
    return Manifest(
        library=facts["library"],
        release=Release.parse(facts["release"]),
        version_node=facts["version-node"],
        sources=tuple(sources),
        functions=functions,
        errors=errors,
        variables=variables,
        releases=releases,
    )


def _fact(key: str, value: str) -> str:
    if key == "format":
        if not 1 <= int(value) <= FORMAT:
            raise ValueError(f"format {value}, but this cudashim reads format {FORMAT}")
        return value
    if key == "library":
        return _fitting(value, shapes.LIBRARY_NAME)
    if key == "release":
        return str(Release.parse(value))
    if key == "version-node":
        return "" if value == "-" else _fitting(value, shapes.VERSION_NODE)
    raise ValueError(f"unknown kind of line {key[:40]!r}")


def _function(text: str, default_node: str) -> Function:
    match = re.fullmatch(r"([^@ ]+)(?:@(\S*))? (\S+) (\S+) ?(.*)", text)
    if not match:
        raise ValueError("expected a function's name, first release, kind of value and type")
    name, node, since, kind, c_type = match.groups()
    return Function(
        name=_fitting(name, shapes.IDENTIFIER),
        since=_release(since),
        kind=_fitting(kind, _KIND),
        type=_spelling(c_type),
        node=default_node if node is None else _fitting(node, shapes.VERSION_NODE),
    )


def _fitting(text: str, shape: shapes.Shape) -> str:
    if not shape.fits(text):
        raise ValueError(f"{text[:80]!r} is not {shape.description}")
    return text
