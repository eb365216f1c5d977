"""Comparisons and selections."""

import operator

from form import INTEGERS, form, same
from values import FLOATS


def comparison_forms():
    plain = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
    for kind in [*INTEGERS, "f32", "f64", "f16"]:
        tests = dict(plain)
        if kind in FLOATS:
            tests = {
                name: lambda a, b, f=test: a == a and b == b and f(a, b)
                for name, test in plain.items()
            }
            tests |= {
                f"{name}u": lambda a, b, f=test: a != a or b != b or f(a, b)
                for name, test in plain.items()
            }
            tests |= {"num": lambda a, b: a == a and b == b, "nan": lambda a, b: a != a or b != b}
        for name, test in tests.items():
            yield form(f"setp.{name}.{kind}", f"pred {kind} {kind}", test)
        less = tests["lt"]
        yield form(
            f"setp.lt.and.{kind} d, a, b, !c",
            f"pred {kind} {kind} pred",
            lambda a, b, c, f=less: f(a, b) and not c,
        )
        yield form(
            f"set.lt.xor.u32.{kind}",
            f"u32 {kind} {kind} pred",
            lambda a, b, c, f=less: -(f(a, b) ^ c),
        )
        if kind != "f16":
            yield form(
                f"setp.lt.or.{kind} _|d, a, b, c",
                f"pred {kind} {kind} pred",
                lambda a, b, c, f=less: not f(a, b) or c,
            )
            yield form(
                f"set.lt.f32.{kind}", f"f32 {kind} {kind}", lambda a, b, f=less: float(f(a, b))
            )
            yield form(f"selp.{kind}", f"{same(kind, 2)} pred", lambda a, b, c: a if c else b)
            for third in ("s32", "f32"):
                yield form(
                    f"slct.{kind}.{third}",
                    f"{same(kind, 2)} {third}",
                    lambda a, b, c: a if c >= 0 else b,
                )
    yield form(
        "set.lt.f16x2.f16x2",
        same("f16x2", 2),
        lambda a, b: tuple(float(x < y) for x, y in zip(a, b, strict=True)),
    )
