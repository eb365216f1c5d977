"""simulator/fronts.toml: the libraries that the simulator stands in for."""

import functools
from dataclasses import dataclass

from cudashim.catalogue import Shim, shapes, shipped
from cudashim.catalogue.toml_table import Table
from cudashim.layout import SOURCES


@dataclass(frozen=True)
class Front:
    shim: Shim
    name: str  # With the CUDA major, if each has a front of its own.
    constants: tuple[str, ...]
    structs: tuple[str, ...]
    rules: dict[str, tuple[str, ...]]
    attribute_of_field: dict[str, str]

    def rule_for(self, function: str) -> str:
        matching = (rule for rule, names in self.rules.items() if shapes.matches(function, names))
        return next(matching, "not_simulated")


@functools.cache
def fronts() -> list[Front]:
    top = Table.load(SOURCES / "simulator/fronts.toml")
    return [
        _front(library, cuda, top.table(library))
        for library in top.values
        for cuda in top.table(library).items("majors", int)
    ]


def _front(library: str, cuda: int, table: Table) -> Front:
    rules, attributes = table.table("rules"), table.table("attribute_of_field")
    return Front(
        shim=shipped().get(library, cuda),
        name=f"{library}{cuda}" if len(table.items("majors", int)) > 1 else library,
        constants=table.items("constants", str),
        structs=table.items("structs", str),
        rules={rule: rules.items(rule, str) for rule in rules.values},
        attribute_of_field={name: attributes.get(name, str) for name in attributes.values},
    )
