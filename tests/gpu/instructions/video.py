"""Dot products and video instructions."""

import operator
from functools import partial
from itertools import product

from form import form, held, parts, same

ON_WORDS = {
    "vadd": operator.add,
    "vsub": operator.sub,
    "vabsdiff": lambda a, b: abs(a - b),
    "vmin": min,
    "vmax": max,
}
SECOND_STEPS = {".add": operator.add, ".min": min, ".max": max}


def forms_on_parts():
    for first, second in product(["s32", "u32"], repeat=2):

        def dot(a, b, c, bits=8, start=0, signs=(first[0] == "s", second[0] == "s")):
            return (
                sum(map(operator.mul, parts(a, bits, signs[0]), parts(b, 8, signs[1])[start:])) + c
            )

        yield form(f"dp4a.{first}.{second}", same("u32", 3), dot)
        yield form(f"dp2a.lo.{first}.{second}", same("u32", 3), partial(dot, bits=16))
        yield form(f"dp2a.hi.{first}.{second}", same("u32", 3), partial(dot, bits=16, start=2))
    for (name, function), count, sign, saturates in product(
        ON_WORDS.items(), (2, 4), "su", (False, True)
    ):

        def video(a, b, _, function=function, bits=32 // count, sign=sign, saturates=saturates):
            results = map(function, parts(a, bits, sign == "s"), parts(b, bits, sign == "s"))
            results = [held(f"{sign}{bits}", each) if saturates else each for each in results]
            return sum(each % 2**bits << bits * index for index, each in enumerate(results))

        yield form(f"{name}{count}" + f".{sign}32" * 3 + ".sat" * saturates, same("u32", 3), video)


def word_forms(name, kinds, first, second_steps):
    yield form(name, kinds, first)
    for step in second_steps:
        yield form(
            name + step,
            f"{kinds} {kinds[:3]}",
            lambda a, b, c, then=SECOND_STEPS[step]: then(first(a, b), c),
        )


def forms_on_words():
    for to, a, b in (["s32"] * 3, ["u32"] * 3, ["s32", "u32", "s32"]):
        for name, function in ON_WORDS.items():
            text, kinds = f"{name}.{to}.{a}.{b}", f"{to} {a} {b}"
            yield from word_forms(
                text, kinds, function, SECOND_STEPS if function in (min, max) else [".add"]
            )
            yield from word_forms(
                f"{text}.sat", kinds, lambda a, b, f=function, to=to: held(to, f(a, b)), [".max"]
            )
        for name in ("eq", "ne", "lt", "le", "gt", "ge"):
            yield from word_forms(
                f"vset.{a}.{b}.{name}", f"u32 {a} {b}", getattr(operator, name), [".add"]
            )
    shifts = {"vshl": operator.lshift, "vshr": operator.rshift}
    counts = {"wrap": lambda b: b % 32, "clamp": partial(min, 32)}
    for (name, shift), (mode, count), kind in product(
        shifts.items(), counts.items(), ["s32", "u32"]
    ):
        yield from word_forms(
            f"{name}.{kind}.{kind}.u32.{mode}",
            f"{kind} {kind} u32",
            lambda a, b, f=shift, n=count: f(a, n(b)),
            [".add"],
        )


def video_forms():
    yield from forms_on_parts()
    yield from forms_on_words()
