"""What the simulator needs of a library's headers: constants, layouts and parameters, as text."""

import functools
from dataclasses import dataclass, field
from pathlib import Path

from .shim import Shim

_HEADING = "# Recorded by scripts/refresh from the headers. docs/architecture.md has the format.\n"


@dataclass(frozen=True)
class Field:
    name: str  # With that of an inner struct before it: location_id.
    offset: int
    kind: str  # "int", "uint", "float", "char", or "bytes" for any other.
    size: int  # Of one element.
    count: int


@dataclass(frozen=True)
class Struct:
    size: int
    fields: list[Field]


@dataclass
class Facts:
    constants: dict[str, int] = field(default_factory=dict)
    structs: dict[str, Struct] = field(default_factory=dict)
    # Each parameter is "w" for a pointer to write through, "p" for any other pointer, "f" for a
    # floating-point number, or else its size.
    parameters: dict[str, list[str]] = field(default_factory=dict)


def facts_path(shim: Shim) -> Path:
    return shim.generation.manifest_path.with_suffix(".facts")


def format_facts(facts: Facts) -> str:
    lines = [f"constant {name} {value}" for name, value in facts.constants.items()]
    for name, struct in sorted(facts.structs.items()):
        lines.append(f"struct {name} {struct.size}")
        lines += [
            f"field {name} {e.name} {e.offset} {e.kind} {e.size} {e.count}" for e in struct.fields
        ]
    lines += [
        " ".join(["function", name, *kinds]) for name, kinds in sorted(facts.parameters.items())
    ]
    return _HEADING + "".join(f"{line}\n" for line in lines)


@functools.cache
def read_facts(path: Path) -> Facts:
    facts = Facts()
    for kind, name, *rest in map(str.split, path.read_text().splitlines()):
        if kind == "constant":
            facts.constants[name] = int(rest[0])
        elif kind == "struct":
            facts.structs[name] = Struct(int(rest[0]), [])
        elif kind == "field":
            member = Field(rest[0], int(rest[1]), rest[2], int(rest[3]), int(rest[4]))
            facts.structs[name].fields.append(member)
        elif kind == "function":
            facts.parameters[name] = rest
    return facts
