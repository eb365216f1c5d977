"""The `[absent]` table of a description: what each function answers without the real library."""

import math
from dataclasses import dataclass

from . import shapes
from .toml_table import Table

# The types that a description may name, with their C++ spelling and size.
SCALARS = {
    "bool": ("bool", 1),
    "int8": ("std::int8_t", 1),
    "int16": ("std::int16_t", 2),
    "int": ("std::int32_t", 4),
    "int64": ("std::int64_t", 8),
    "pointer": ("const void*", 8),
    "float": ("float", 4),
    "double": ("double", 8),
}
NUMBER_WORDS = "code version major minor patch cuda-version property is-unknown".split()
POINTER_WORDS = "null error-name error-string explanation version-parts".split()
STOP = "stop"  # In place of a failure value, for a function that has no way to report failure.
RUNTIME_HOOKS = (
    "register-binary register-part unregister-binary use-binary launch push-configuration "
    "pop-configuration channel-descriptor get-error peek-error host-only"
).split()
DRIVER_HOOKS = ["get-entry-point", "get-entry-point-with-status"]
HOOKS = RUNTIME_HOOKS + DRIVER_HOOKS
MOST_ARGUMENTS = 10
_QUIET_BY_DEFAULT = ("*[Dd]estroy*", "*[Ff]ree", "*[Cc]lose", "*[Rr]elease")


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Field:
    type: str
    value: "Scalar"


@dataclass(frozen=True)
class Struct:
    fields: tuple[Field, ...]


Scalar = int | float | str | Text  # A str is one of the words above.
Value = Scalar | Struct


@dataclass(frozen=True)
class Write:
    argument: int
    field: Field
    offset: int = 0
    size_argument: int | None = None  # Where the caller gives the size of the buffer.


@dataclass(frozen=True)
class Rule:
    """An exception for the functions that match a pattern."""

    returns: Value | None
    writes: tuple[Write, ...]
    hook: str
    arguments: int


@dataclass(frozen=True)
class AbsentRules:
    status: str
    code: int
    missing_code: int
    exit_code: int  # Once the process's end has destroyed the real library.
    releases: tuple[str, ...]  # Patterns of the functions that only release something.
    quiet: tuple[str, ...]  # Patterns of other void functions that may do nothing.
    unknown_name: str | None  # Of a code that has none. None is the null pointer.
    types: dict[str, Value]
    functions: dict[str, Rule]
    # By pattern, the CUDA version from which the driver's hooks hand a function out, or 0 for never.
    entry_points: dict[str, int]

    @property
    def source_folders(self) -> list[str]:
        """The folders of src/ that hold the hooks in use."""
        used = {rule.hook for rule in self.functions.values()}
        hooks = {"runtime": RUNTIME_HOOKS, "driver": DRIVER_HOOKS}
        return [folder for folder in hooks if used.intersection(hooks[folder])]


def read_absent_rules(table: Table) -> AbsentRules:
    table.allow(
        "status code missing_code exit_code releases quiet unknown_name types functions entry_points"
    )
    status = shapes.spelling(table.get("status", str, "", shapes.TYPE))
    code = table.number("code", -(2**31), 2**31 - 1, None if status else -1)
    types, functions = table.table("types"), table.table("functions")
    versions = table.table("entry_points")
    values = {shapes.spelling(key): _value(types, key) for key in types.keys(shapes.TYPE)}
    return AbsentRules(
        status=status,
        code=code,
        missing_code=table.number("missing_code", -(2**31), 2**31 - 1, code),
        exit_code=table.number("exit_code", -(2**31), 2**31 - 1, code),
        releases=table.items("releases", str, shapes.NAME_PATTERN),
        quiet=table.items("quiet", str, shapes.NAME_PATTERN, _QUIET_BY_DEFAULT),
        unknown_name=table.get("unknown_name", str, "unknown status code", shapes.LINE) or None,
        types={status: "code", **values} if status else values,
        functions={key: _rule(functions.table(key)) for key in functions.keys(shapes.NAME_PATTERN)},
        entry_points={k: versions.number(k, 0, 65535) for k in versions.keys(shapes.NAME_PATTERN)},
    )


def is_pointer(value: Value) -> bool:
    return isinstance(value, Text) or value in POINTER_WORDS


def _rule(table: Table) -> Rule:
    table.allow("returns writes hook arguments")
    hook = table.get("hook", str, "")
    if hook and hook not in HOOKS:
        table.fail("hook", f"must be one of {', '.join(HOOKS)}")
    writes = []
    for write in table.tables("writes"):
        write.allow("argument type value offset size_argument")
        last = MOST_ARGUMENTS - 1
        size = write.number("size_argument", 0, last) if "size_argument" in write.values else None
        offset = write.number("offset", 0, 4096, 0)
        writes.append(Write(write.number("argument", 0, last), _field(write), offset, size))
    return Rule(
        returns=_value(table, "returns") if "returns" in table.values else None,
        writes=tuple(writes),
        hook=hook,
        arguments=table.number("arguments", 1, MOST_ARGUMENTS, 1),
    )


def _field(table: Table) -> Field:
    kind = table.get("type", str)
    if kind not in SCALARS:
        table.fail("type", f"must be one of {', '.join(SCALARS)}")
    if "value" not in table.values:
        table.fail("value", "this key is required")
    value = _value(table, "value")
    is_wrong_float = isinstance(value, float) and kind not in ("float", "double")
    is_wrong_pointer = is_pointer(value) != (kind == "pointer")
    if isinstance(value, Struct) or value == STOP or is_wrong_pointer or is_wrong_float:
        table.fail("value", f"does not suit the type {kind}")
    bits = 8 * SCALARS[kind][1]
    if isinstance(value, int) and not -(2 ** (bits - 1)) <= value < 2**bits:
        table.fail("value", f"does not fit the type {kind}")
    return Field(kind, value)


def _value(table: Table, key: str) -> Value:
    value = table.values[key]
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, int):
        return table.number(key, -(2**63), 2**64 - 1)
    if isinstance(value, float):
        return math.nan if math.isnan(value) else value
    if isinstance(value, str):
        if value not in (known := [*NUMBER_WORDS, *POINTER_WORDS, STOP]):
            words = ", ".join(known)
            table.fail(key, f'{value[:80]!r} is none of {words}; write text as {{ text = "..." }}')
        return value
    if not isinstance(value, dict):
        table.fail(key, "expected a number, a word in quotes or a table")
    inner = table.table(key)
    inner.allow("text fields")
    if len(inner.values) != 1:
        table.fail(key, "give either text or fields")
    if "text" in inner.values:
        return Text(inner.get("text", str))
    fields = inner.tables("fields")
    if not fields:
        inner.fail("fields", "a struct needs a field")
    for field in fields:
        field.allow("type value")
    return Struct(tuple(_field(field) for field in fields))
