"""Manifests to C++, export lists and the CMake list that builds them. Needs Jinja2 alone."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from cudashim.catalogue.description import Description, on_system, shipped
from cudashim.catalogue.manifest import Function, Manifest
from cudashim.catalogue.targets import Target, family_of, target_of
from cudashim.errors import UserError
from cudashim.files import write_text
from cudashim.layout import TEMPLATES

from . import cpp
from .answers import Body, first_versions, plan_answers

_MOST_FUNCTIONS = 65535  # The slow path gets a function's number in 16 bits.


@dataclass(frozen=True)
class Shim:
    description: Description
    manifest: Manifest
    cuda: int

    @property
    def folder(self) -> str:
        return f"cuda{self.cuda}/{self.description.name}"

    def on(self, system: str) -> "Shim | None":
        """The same manifest, and the functions that only that system has."""
        description = self.description.on(system)
        if self.cuda not in description.builds:
            return None
        functions = dict(self.manifest.functions)
        oldest = min((each.since for each in functions.values()), default=self.manifest.release)
        for name in description.builds[self.cuda].own_functions:
            c_type = description.undeclared_type(name)
            kind = "described" if c_type else "unknown"
            functions.setdefault(name, Function(name, oldest, kind, c_type))
        return Shim(description, dataclasses.replace(self.manifest, functions=functions), self.cuda)


def render_shims(shims: Sequence[Shim], system: str, output: Path) -> None:
    """Leaves out those that the system does not have."""
    own = {shim.description.name.lower(): shim.description for shim in shims}
    known = on_system(shipped() | own, system)
    shims = [each for shim in shims if (each := shim.on(system))]
    for shim in shims:
        for name, text in _files_of(shim, known).items():
            write_text(output / shim.folder / name, text)
    write_text(output / "shims.cmake", fill("shims.cmake", shims=shims, system=system))


def render_catalogue(system: str, output: Path) -> None:
    """The descriptions of all shipped libraries, for the locator."""
    known = on_system(shipped(), system)
    targets = [
        target_of(description, cuda, known)
        for description in known.values()
        for cuda in sorted(description.builds, reverse=True)
    ]
    write_text(output / "catalogue.cpp", fill("catalogue.cpp", targets=targets))


def fill(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(**values)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["literal"] = cpp.string
    return environment


def _files_of(shim: Shim, known: Mapping[str, Description]) -> dict[str, str]:
    description, manifest = shim.description, shim.manifest
    _check_functions(shim)
    answers = plan_answers(description, manifest, shim.cuda)
    functions = [function for _, function in sorted(manifest.functions.items())]
    releases = sorted({function.since for function in functions})

    # Most functions share a body, and so do the two halves of most answers.
    bodies: dict[Body, str] = {}
    addresses: dict[object, str] = {None: "nullptr"}
    for label, answer in answers.by_name.items():
        for half, body in (("absent", answer.absent), ("missing", answer.missing)):
            if isinstance(body, Body):
                addresses[body] = f"CUDASHIM_ADDRESS({bodies.setdefault(body, f'{half}_{label}')})"
            elif body:
                addresses[body] = f"CUDASHIM_ADDRESS({body})"

    parts = description.absent.source_folders
    family: list[Target] = [
        target_of(relative, shim.cuda, known)
        for relative in family_of(description, shim.cuda, known)
    ]
    return {
        "symbols.inc": fill("symbols.inc", name=description.name),
        "functions.inc": fill("functions.inc", functions=functions, answers=answers),
        "variables.inc": fill("variables.inc", variables=description.shared_data),
        "shim.cpp": fill(
            "shim.cpp",
            description=description,
            manifest=manifest,
            family=family,
            answers=answers,
            bodies=bodies,
            addresses=addresses,
            releases=releases,
            packed_names=cpp.packed_names(sorted(manifest.functions)),
            has_hooks="runtime" in parts,
            first_versions=first_versions(description, manifest) if "driver" in parts else [],
        ),
        **_export_lists(shim),
    }


def _export_lists(shim: Shim) -> dict[str, str]:
    description, manifest = shim.description, shim.manifest
    others = [*description.shared_data, f"cudashim_{description.name}_api"]
    symbols = [*sorted(manifest.functions), *others]
    if description.system == "windows":
        return {"exports.def": fill("exports.def", symbols=symbols)}
    nodes = defaultdict(list)
    for name, function in sorted(manifest.functions.items()):
        nodes[function.node].append(name)
    nodes[manifest.version_node] += others
    own_node = description.private_node(shim.cuda) if any(nodes) else ""
    return {
        "dropin.map": fill("exports.map", nodes=nodes),
        "private.map": fill("exports.map", nodes={own_node: symbols}),
    }


def _check_functions(shim: Shim) -> None:
    functions = shim.manifest.functions
    if len(functions) > _MOST_FUNCTIONS:
        raise UserError(f"{shim.description.name} has more than {_MOST_FUNCTIONS} functions")
    for name in functions:
        if name.lower().startswith("cudashim_") or name in _USED_BY_SHIMS:
            raise UserError(f"{shim.description.name}: the shim itself needs the name {name}")


# A shim that exported one of these would call itself on the way to its first call.
_USED_BY_SHIMS = frozenset(
    """abort calloc dl_iterate_phdr dlclose dlerror dlinfo dlopen dlsym free getauxval malloc memchr
    memcmp memcpy memmove memset mprotect realloc realpath secure_getenv strcmp strlen syscall""".split()
)
