"""Arithmetic on integers."""

import operator
from functools import partial
from itertools import product

from form import INTEGERS, form, held, parts, same
from values import width


def quotient(kind, a, b):
    result = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else None
    return result if b and held(kind, result) == result else None


def integer_forms():
    for kind in INTEGERS:
        bits, two, three = width(kind), same(kind, 2), same(kind, 3)
        for name, function in {
            "add": operator.add,
            "sub": operator.sub,
            "mul.lo": operator.mul,
            "min": min,
            "max": max,
        }.items():
            yield form(f"{name}.{kind}", two, function)
        yield form(f"mul.hi.{kind}", two, lambda a, b, n=bits: a * b >> n)
        yield form(f"mad.lo.{kind}", three, lambda a, b, c: a * b + c)
        yield form(f"mad.hi.{kind}", three, lambda a, b, c, n=bits: (a * b >> n) + c)
        yield form(f"sad.{kind}", three, lambda a, b, c: abs(a - b) + c)
        yield form(f"div.{kind}", two, partial(quotient, kind))
        yield form(
            f"rem.{kind}",
            two,
            lambda a, b, k=kind: None if (q := quotient(k, a, b)) is None else a - q * b,
        )
        if kind[0] == "s":
            yield form(f"neg.{kind}", same(kind, 1), operator.neg)
            yield form(f"abs.{kind}", same(kind, 1), abs)
        if bits < 64:
            wide = f"{kind[0]}{2 * bits}"
            yield form(f"mul.wide.{kind}", f"{wide} {kind} {kind}", operator.mul)
            yield form(
                f"mad.wide.{kind}", f"{wide} {kind} {kind} {wide}", lambda a, b, c: a * b + c
            )
            for factor in (1, 4, 12, 2 ** (bits - 2)):
                yield form(
                    f"mul.wide.{kind} d, a, {factor}",
                    f"{wide} {kind}",
                    partial(operator.mul, factor),
                )
    yield form("add.sat.s32", same("s32", 2), lambda a, b: held("s32", a + b))
    yield form("sub.sat.s32", same("s32", 2), lambda a, b: held("s32", a - b))
    yield form("mad.hi.sat.s32", same("s32", 3), lambda a, b, c: held("s32", (a * b >> 32) + c))
    for kind, n in (("u32", 32), ("u64", 64)):
        four = same(kind, 4)
        yield form(
            f"add.cc.{kind} d, a, b; addc.{kind} d, c, e",
            four,
            lambda a, b, c, e, n=n: c + e + (a + b >> n),
        )
        yield form(
            f"sub.cc.{kind} d, a, b; subc.{kind} d, c, e", four, lambda a, b, c, e: c - e - (a < b)
        )
        yield form(
            f"mad.lo.cc.{kind} d, a, b, c; madc.hi.{kind} d, a, b, e",
            four,
            lambda a, b, c, e, n=n: (a * b + c >> n) + e,
        )
    for kind, (half, shift) in product(["s32", "u32"], [("lo", 0), ("hi", 16)]):

        def short_product(a, b, c=0, sign=kind[0] == "s", shift=shift):
            return (parts(a, 24, sign)[0] * parts(b, 24, sign)[0] >> shift) + c

        yield form(f"mul24.{half}.{kind}", same(kind, 2), short_product)
        yield form(f"mad24.{half}.{kind}", same(kind, 3), short_product)
