"""One release of a library, from its headers and its export table to a manifest."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cudashim.catalogue import Generation, Shim, shapes
from cudashim.catalogue.manifest import Function, Manifest
from cudashim.catalogue.release import Release
from cudashim.errors import UserError

from .exports import Exports
from .headers import kind_of, read_headers, result_type_of


class OtherGenerationError(UserError):
    """The headers are for a release of the library that has another SONAME."""


def scan(
    shim: Shim,
    include: Sequence[Path],
    exports: Exports | None,
    cuda_release: Release,
    release: Release,
    sources: Sequence[str] = (),
) -> Manifest:
    """`release` stands where the headers name none. Toolkit functions date from CUDA releases."""
    generation, variant = shim.generation, shim.variant
    declared = read_headers(generation, include)
    release = declared.release or release
    if declared.release and generation.version.major not in (None, release.major):
        raise OtherGenerationError(
            f"the headers are of {generation.title} {release}, but {variant.soname} is of "
            f"{generation.title} {generation.version.major}"
        )
    added = cuda_release if generation.in_toolkit else release
    nodes: dict[str, str] = {}
    _refuse_data(generation, exports.data if exports else sorted(declared.data))
    if exports:
        _refuse_older_versions(generation, exports.superseded)
        private = generation.private_functions
        nodes = {n: node for n, node in exports.functions.items() if not shapes.matches(n, private)}
    node = max(
        sorted(set(nodes.values())),
        key=Counter(nodes.values()).__getitem__,
        default=variant.version_node,
    )
    nodes = dict.fromkeys([*declared.functions, *variant.declare], node) | nodes
    if not declared.functions and not (exports and exports.functions):
        headers = ", ".join(generation.headers.files)
        if declared.with_cxx_linkage:
            raise UserError(
                f"the functions in {headers}, such as {min(declared.with_cxx_linkage)}, have C++ "
                'linkage, and a shim forwards only those with C linkage (extern "C")'
            )
        raise UserError(f"no function of {generation.name} is declared in {headers}")

    functions = {}
    for name, own_node in nodes.items():
        if name in declared.functions:
            cursor = declared.functions[name]
            kind, c_type = kind_of(cursor), shapes.spelling(result_type_of(cursor).spelling)
        else:
            c_type = variant.declare.get(name) or generation.undeclared_type(name)
            kind = "described" if c_type else "unknown"
        since = min(declared.first_releases.get(name, added), added)
        functions[name] = Function(name, since, kind, c_type, own_node)
    variables = _shared_variables(generation, exports) if exports else {}
    return Manifest(
        generation.name, release, node, tuple(sources), functions, declared.errors, variables
    )


def _shared_variables(generation: Generation, exports: Exports) -> dict[str, str]:
    """Each with its symbol version. A value that would arrive cut short or not at all is refused."""
    shared = {
        name: each for name, each in exports.variables.items() if name in generation.shared_data
    }
    for name, (size, _) in shared.items():
        if size != generation.shared_data[name]:
            has = f"has {size} bytes" if size else "is thread-local or has no size"
            raise UserError(
                f"{generation.path}: shared_data.{name}: the real variable {has}, so a shim cannot "
                f"provide it with {generation.shared_data[name]}"
            )
    return {name: node for name, (_, node) in shared.items()}


def _refuse_data(generation: Generation, exported: Sequence[str]) -> None:
    known = [*generation.private_data, *generation.shared_data]
    data = [name for name in exported if not shapes.matches(name, known)]
    if data:
        raise UserError(
            f"{generation.name} exports data ({', '.join(map(repr, data[:5]))}). "
            "The loader binds data at start-up, so a shim cannot forward it, and code that imports "
            "it would not start. If nothing imports it, list it under private_data in "
            f"{generation.path}; else under shared_data, with its size."
        )


def _refuse_older_versions(generation: Generation, superseded: Sequence[tuple[str, str]]) -> None:
    for name, node in superseded:
        is_private = shapes.matches(name, generation.private_functions)
        if not is_private and node not in generation.private_versions:
            raise UserError(
                f"{generation.name} exports {name} in the older symbol version {node!r}. A shim "
                "forwards only the default one, so programs built against that one would not start. "
                f"If there are none, list the version under private_versions in {generation.path}."
            )
