"""One release of a library, from its headers and its export table to a manifest."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cudashim.catalogue import shapes
from cudashim.catalogue.description import Description
from cudashim.catalogue.manifest import Function, Manifest
from cudashim.catalogue.release import Release
from cudashim.errors import UserError

from .exports import Exports
from .headers import kind_of, read_headers


class OtherMajorError(UserError):
    """The headers are for a release of the library that has another SONAME."""


def scan(
    description: Description,
    cuda: int,
    include: Sequence[Path],
    exports: Exports | None,
    cuda_release: Release,
    release: Release,
    sources: Sequence[str] = (),
) -> Manifest:
    """`release` stands where the headers name none. Toolkit functions date from CUDA releases."""
    build = description.builds[cuda]
    declared = read_headers(description, include)
    release = declared.release or release
    if declared.release and description.version.major not in (None, release.major):
        raise OtherMajorError(
            f"the headers are of {description.title} {release}, but {build.soname} is of "
            f"{description.title} {description.version.major}"
        )
    added = cuda_release if description.in_toolkit else release
    nodes: dict[str, str] = {}
    _refuse_data(description, exports.data if exports else sorted(declared.data))
    if exports:
        private = description.private_functions
        nodes = {n: node for n, node in exports.functions.items() if not shapes.matches(n, private)}
    node = max(
        sorted(set(nodes.values())),
        key=Counter(nodes.values()).__getitem__,
        default=build.version_node,
    )
    nodes = dict.fromkeys([*declared.functions, *build.declare], node) | nodes
    if not declared.functions and not (exports and exports.functions):
        headers = ", ".join(description.headers.files)
        raise UserError(f"no function of {description.name} is declared in {headers}")

    functions = {}
    for name, own_node in nodes.items():
        if name in declared.functions:
            result = declared.functions[name].result_type
            kind, c_type = kind_of(result), shapes.spelling(result.spelling)
        else:
            c_type = build.declare.get(name) or description.undeclared_type(name)
            kind = "described" if c_type else "unknown"
        since = min(declared.first_releases.get(name, added), added)
        functions[name] = Function(name, since, kind, c_type, own_node)
    return Manifest(description.name, release, node, tuple(sources), functions, declared.errors)


def _refuse_data(description: Description, exported: Sequence[str]) -> None:
    known = [*description.private_data, *description.shared_data]
    data = [name for name in exported if not shapes.matches(name, known)]
    if data:
        raise UserError(
            f"{description.name} exports data ({', '.join(map(repr, data[:5]))}). "
            "The loader binds data at start-up, so a shim cannot forward it, and code that imports "
            "it would not start. If nothing imports it, list it under private_data in "
            f"{description.path}."
        )
