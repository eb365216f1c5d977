"""Arithmetic on floating-point numbers."""

import math
import operator
from functools import partial
from itertools import product

from form import MODES, form, same, saturated
from values import (
    exact_product,
    exact_quotient,
    exact_root,
    exact_sum,
    flushed,
    rounded,
)


def extreme(choose, keeps_nan, a, b):
    if math.isnan(a) or math.isnan(b):
        return math.nan if keeps_nan else b if math.isnan(a) else a
    return choose(a, b, key=lambda each: (each, math.copysign(1, each)))


def float_form(name, kind, count, exact, mode="rn", **more):
    """`exact` gives the result before it is rounded. The name's modifiers are applied here."""
    single = kind.removesuffix("x2")
    flush = partial(flushed, single) if ".ftz" in name else float

    def one(*sources):
        result = flush(rounded(single, exact(*map(flush, sources)), mode))
        return (
            saturated(result)
            if ".sat" in name
            else 0.0
            if ".relu" in name and result <= 0
            else result
        )

    return form(
        f"{name}.{kind}",
        same(kind, count),
        one if kind == single else lambda *pairs: tuple(map(one, *pairs)),
        **more,
    )


def float_forms():
    for kind in ("f32", "f64", "f16", "f16x2", "bf16", "bf16x2"):
        is_wide, is_bfloat = kind in ("f32", "f64"), kind[0] == "b"
        newer = {"architecture": 90 if is_bfloat else 75}
        extras = [""] if kind == "f64" or is_bfloat else ["", ".ftz", ".sat"]
        for mode, extra in product(MODES if is_wide else ["rn"], extras):
            add = partial(exact_sum, mode=mode)
            yield float_form(f"add.{mode}{extra}", kind, 2, add, mode, **newer)
            yield float_form(
                f"sub.{mode}{extra}", kind, 2, lambda a, b, add=add: add(a, -b), mode, **newer
            )
            yield float_form(f"mul.{mode}{extra}", kind, 2, exact_product, mode, **newer)
            yield float_form(
                f"fma.{mode}{extra}",
                kind,
                3,
                lambda a, b, c, add=add: add(exact_product(a, b), c),
                mode,
                **newer,
            )
            if is_wide and extra != ".sat":
                yield float_form(f"div.{mode}{extra}", kind, 2, exact_quotient, mode)
                yield float_form(f"rcp.{mode}{extra}", kind, 1, partial(exact_quotient, 1.0), mode)
                yield float_form(f"sqrt.{mode}{extra}", kind, 1, exact_root, mode)
        if not is_wide:
            yield float_form(
                "fma.rn.relu",
                kind,
                3,
                lambda a, b, c: exact_sum(exact_product(a, b), c, "rn"),
                architecture=80,
            )
        for extra in extras[:2]:
            yield float_form(f"neg{extra}", kind, 1, operator.neg, architecture=80)
            yield float_form(f"abs{extra}", kind, 1, abs, architecture=80)
            for choose, nan in product((min, max), [""] if kind == "f64" else ["", ".NaN"]):
                yield float_form(
                    f"{choose.__name__}{extra}{nan}",
                    kind,
                    2,
                    partial(extreme, choose, nan),
                    architecture=80,
                )
    for kind in ("f32", "f64"):
        yield form(
            f"copysign.{kind}",
            same(kind, 2),
            lambda a, b: None if math.isnan(a) else math.copysign(b, a),
        )
        tests = {
            "finite": math.isfinite,
            "infinite": math.isinf,
            "notanumber": math.isnan,
            "number": lambda a: a == a,
            "subnormal": lambda a, k=kind: a != 0 and flushed(k, a) == 0,
        }
        yield from (
            form(f"testp.{name}.{kind}", f"pred {kind}", test) for name, test in tests.items()
        )
    approximate = {
        "sin": math.sin,
        "cos": math.cos,
        "ex2": partial(pow, 2),
        "lg2": math.log2,
        "tanh": math.tanh,
        "sqrt": math.sqrt,
        "rsqrt": lambda a: a**-0.5,
        "rcp": lambda a: 1 / a,
    }
    for name, function in approximate.items():
        yield form(
            f"{name}.approx.f32",
            "f32 f32",
            lambda a, f=function: f(a) if 0.01 < a < 3 else None,
            tolerance=1e-3 if name == "tanh" else 2e-6,
        )
    for name in ("div.approx.f32", "div.full.f32"):
        yield form(
            name,
            same("f32", 2),
            lambda a, b: a / b if all(0.01 < abs(each) < 100 for each in (a, b)) else None,
            tolerance=2e-6,
        )
