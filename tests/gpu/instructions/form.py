"""A form of an instruction, with what NVIDIA's manual of PTX says that it gives."""

from collections.abc import Callable
from dataclasses import dataclass

from values import width

INTEGERS = ["s16", "u16", "s32", "u32", "s64", "u64"]
MODES = ["rn", "rz", "rm", "rp"]


@dataclass
class Form:
    text: str  # The result is d, and the sources are a, b, c and e.
    result: str
    sources: list[str]
    reference: Callable  # It gives None where the manual leaves the result open.
    architecture: int = 75
    tolerance: float = 0


def form(name, kinds, reference, **more):
    result, *sources = kinds.split()
    text = name if " " in name else f"{name} d, {', '.join('abce'[: len(sources)])}"
    return Form(text, result, sources, reference, **more)


def same(kind, count):
    return " ".join([kind] * (count + 1))


def held(kind, number):
    lowest = -(2 ** (width(kind) - 1)) if kind[0] == "s" else 0
    return max(lowest, min(number, lowest + 2 ** width(kind) - 1))


def parts(word, bits, is_signed):
    fields = [word >> shift & 2**bits - 1 for shift in range(0, 32, bits)]
    return [each - (each >> bits - 1 << bits) * is_signed for each in fields]


def saturated(number):
    return min(number, 1.0) if number > 0 else 0.0
