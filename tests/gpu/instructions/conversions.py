"""Conversions between types."""

import math
from functools import partial
from itertools import product

from form import INTEGERS, MODES, form, held, same, saturated
from values import (
    flushed,
    largest,
    rounded,
    whole,
)


def to_integer(kind, mode, a):
    return (
        None
        if math.isnan(a)
        else held(kind, whole(a, mode) if math.isfinite(a) else int(math.copysign(2**70, a)))
    )


def conversion_forms():
    integers = ["s8", "u8", *INTEGERS]
    for to, source in product(integers, repeat=2):
        yield form(f"cvt.{to}.{source}", f"{to} {source}", int)
        if any(held(to, held(source, each)) != held(source, each) for each in (-(2**70), 2**70)):
            yield form(f"cvt.sat.{to}.{source}", f"{to} {source}", partial(held, to))
    for real, mode in product(["f16", "f32", "f64"], MODES):
        for kind in integers:
            yield form(
                f"cvt.{mode}.{real}.{kind}", f"{real} {kind}", partial(rounded, real, mode=mode)
            )
            yield form(
                f"cvt.{mode}i.{kind}.{real}", f"{kind} {real}", partial(to_integer, kind, mode)
            )
        yield form(
            f"cvt.{mode}i.{real}.{real}",
            same(real, 1),
            lambda a, m=mode: math.copysign(whole(a, m), a) if math.isfinite(a) else a,
        )
    for wide, narrow in [
        ("f64", "f32"),
        ("f64", "f16"),
        ("f32", "f16"),
        ("f32", "bf16"),
        ("f64", "bf16"),
    ]:
        newer = {"architecture": 90 if narrow == "bf16" else 75}
        yield form(f"cvt.{wide}.{narrow}", f"{wide} {narrow}", float, **newer)
        for mode in MODES:
            yield form(
                f"cvt.{mode}.{narrow}.{wide}",
                f"{narrow} {wide}",
                partial(rounded, narrow, mode=mode),
                **newer,
            )
    yield form("cvt.sat.f32.f32", "f32 f32", saturated)
    yield form("cvt.ftz.f32.f32", "f32 f32", partial(flushed, "f32"))
    yield form(
        "cvt.rna.tf32.f32", "tf32 f32", partial(rounded, "tf32", mode="rna"), architecture=80
    )
    for kind, mode in product(["f16", "bf16"], ["rn", "rz"]):
        yield form(
            f"cvt.{mode}.{kind}x2.f32",
            f"{kind}x2 f32 f32",
            lambda a, b, k=kind, m=mode: (rounded(k, b, m), rounded(k, a, m)),
            architecture=80,
        )
    for kind in ("e4m3", "e5m2"):

        def finite(a, kind=kind):
            return a if a != a else max(-largest(kind), min(rounded(kind, a), largest(kind)))

        yield form(
            f"cvt.rn.satfinite.{kind}x2.f32",
            f"{kind}x2 f32 f32",
            lambda a, b, f=finite: (f(b), f(a)),
            architecture=89,
        )
        yield form(f"cvt.rn.f16x2.{kind}x2", f"f16x2 {kind}x2", tuple, architecture=89)
