"""From headers to the facts that the simulator is built from."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from clang.cindex import CursorKind, TypeKind

from cudashim.catalogue import Generation, shapes
from cudashim.catalogue.facts import Facts, Field, Struct
from cudashim.errors import UserError

from .headers import Cursor, read_headers

_FLOATS = (TypeKind.FLOAT, TypeKind.DOUBLE)
_UNSIGNED = (
    TypeKind.UCHAR,
    TypeKind.USHORT,
    TypeKind.UINT,
    TypeKind.ULONG,
    TypeKind.ULONGLONG,
    TypeKind.POINTER,
)
_SIGNED = (TypeKind.SHORT, TypeKind.INT, TypeKind.LONG, TypeKind.LONGLONG, TypeKind.ENUM)


def scan_facts(
    generation: Generation,
    folders: Sequence[Path],
    constants: Collection[str],
    structs: Collection[str],
) -> Facts:
    declarations = read_headers(generation, folders)
    facts = Facts()
    for name, function in declarations.functions.items():
        if function.kind == CursorKind.FUNCTION_DECL:
            facts.parameters[name] = [_parameter(each.type) for each in function.get_arguments()]
    for cursor in declarations.types:
        if cursor.kind == CursorKind.ENUM_DECL:
            members = (
                each for each in cursor.get_children() if shapes.matches(each.spelling, constants)
            )
            facts.constants |= {each.spelling: each.enum_value for each in members}
        elif cursor.spelling in structs and cursor.type.get_size() > 0:
            facts.structs.setdefault(cursor.spelling, _struct(cursor))
    if missing := set(structs) - facts.structs.keys():
        raise UserError(f"the headers of {generation.name} have no {', '.join(sorted(missing))}")
    return facts


def _parameter(declared: Any) -> str:
    canonical = declared.get_canonical()
    if canonical.kind in (TypeKind.INCOMPLETEARRAY, TypeKind.CONSTANTARRAY):
        return "p"
    if canonical.kind != TypeKind.POINTER:
        return "f" if canonical.kind in _FLOATS else str(canonical.get_size())
    target = canonical.get_pointee()
    is_opaque = target.kind != TypeKind.VOID and target.get_size() <= 0
    return "p" if is_opaque or target.is_const_qualified() else "w"


def _struct(cursor: Cursor) -> Struct:
    return Struct(cursor.type.get_size(), list(_fields(cursor.type.get_canonical(), "", 0)))


def _fields(record: Any, prefix: str, start: int) -> Iterator[Field]:
    """Inner structs are flattened. Of a union, the first member counts."""
    end = 0
    for member in record.get_fields():
        offset, kind = member.get_field_offsetof() // 8, member.type.get_canonical()
        if offset < end:
            continue
        end = offset + kind.get_size()
        name = (
            prefix
            if member.is_anonymous() and not member.spelling.isidentifier()
            else f"{prefix}{member.spelling}_"
        )
        if kind.kind == TypeKind.RECORD:
            yield from _fields(kind, name, start + offset)
        else:
            is_array = kind.kind == TypeKind.CONSTANTARRAY
            element = kind.element_type if is_array else kind
            count = kind.element_count if is_array else 1
            yield Field(
                name.removesuffix("_"), start + offset, _kind_of(element), element.get_size(), count
            )


def _kind_of(element: Any) -> str:
    kinds = {
        "uint": _UNSIGNED,
        "int": _SIGNED,
        "float": _FLOATS,
        "char": (TypeKind.CHAR_S, TypeKind.CHAR_U),
    }
    return next((name for name, each in kinds.items() if element.kind in each), "bytes")
