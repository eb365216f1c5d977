"""Spelling values in C++."""

import itertools
from collections.abc import Sequence

_PLAIN = frozenset(range(0x20, 0x7F)) - set(b'"\\?')


def packed_names(names: Sequence[str]) -> list[str]:
    """The literals that src/bind/packed_names.hpp reads."""
    literals = []
    for before, name in itertools.pairwise(["", *names]):
        size = next(
            i for i, pair in enumerate(zip(f"{before} ", name, strict=False)) if pair[0] != pair[1]
        )
        literals.append(f'"\\{size:03o}" {string(name[size:] + chr(0))}')
    return literals


def string(text: str) -> str:
    """A literal that holds `text` and can hold nothing else. Octal escapes end after three digits."""
    return '"' + "".join(chr(b) if b in _PLAIN else f"\\{b:03o}" for b in text.encode()) + '"'


def string_list(texts: Sequence[str]) -> str:
    """A StringList of src/support/string_list.hpp. The compiler fills in {cpu}."""
    literals = (string(f"{text}\0").replace("{cpu}", '" CUDASHIM_CPU "') for text in texts)
    return f"StringList({' '.join(literals)})" if texts else "{}"


def integer(value: int) -> str:
    return str(value) if abs(value) < 2**63 else f"{value % 2**64}U"


def floating(value: float) -> str:
    special = {"nan": '__builtin_nan("")', "inf": "__builtin_inf()", "-inf": "-__builtin_inf()"}
    return special.get(repr(value), repr(value))
