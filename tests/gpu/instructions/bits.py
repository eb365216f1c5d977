"""Logic, shifts and fields of bits."""

import operator
from functools import partial

from form import INTEGERS, form, same
from values import width


def field(kind, a, start, length):
    start, length, last = start & 255, length & 255, width(kind) - 1
    sign = a >> min(start + length - 1, last) & 1 if kind[0] == "s" and length else 0
    return sum(
        (a >> start + i & 1 if i < length and start + i <= last else sign) << i
        for i in range(last + 1)
    )


def permuted(a, b, selectors):
    def byte(selector):
        chosen = (b << 32 | a) >> 8 * (selector & 7) & 255
        return 255 * (chosen >> 7) if selector & 8 else chosen

    return sum(byte(selectors >> 4 * index) << 8 * index for index in range(4))


def bit_forms():
    for kind in ("pred", "b16", "b32", "b64"):
        for name, function in {
            "and": operator.and_,
            "or": operator.or_,
            "xor": operator.xor,
        }.items():
            yield form(f"{name}.{kind}", same(kind, 2), function)
        yield form(f"not.{kind}", same(kind, 1), operator.invert)
        yield form(f"mov.{kind}", same(kind, 1), int)
    shifts = {f"shl.b{n}": lambda a, b: a << min(b, 64) for n in (16, 32, 64)} | {
        f"shr.{each}": operator.rshift for each in INTEGERS
    }
    for name, function in shifts.items():
        kind = name[4:]
        yield form(name, f"{kind} {kind} u32", function)
        for count in (0, 1, 15, 31, 32, 40):
            yield form(
                f"{name} d, a, {count}", same(kind, 1), lambda a, f=function, n=count: f(a, n)
            )
    for n in (32, 64):
        yield form(f"cnot.b{n}", same(f"b{n}", 1), operator.not_)
        yield form(f"popc.b{n}", f"u32 b{n}", int.bit_count)
        yield form(f"clz.b{n}", f"u32 b{n}", lambda a, n=n: n - a.bit_length())
        yield form(f"brev.b{n}", same(f"b{n}", 1), lambda a, n=n: int(f"{a:0{n}b}"[::-1], 2))
        yield form(
            f"bfi.b{n}",
            f"b{n} b{n} b{n} u32 u32",
            lambda a, b, c, e: None if max(c, e) > 255 else b & ~(2**e - 1 << c) | a % 2**e << c,
        )
        for kind in (f"s{n}", f"u{n}"):
            yield form(
                f"bfe.{kind}",
                f"{kind} {kind} u32 u32",
                lambda a, b, c, k=kind: None if max(b, c) > 255 else field(k, a, b, c),
            )
            yield form(f"bfind.{kind}", f"u32 {kind}", lambda a: max(a, ~a).bit_length() - 1)
            yield form(
                f"bfind.shiftamt.{kind}",
                f"u32 {kind}",
                lambda a, n=n: n - max(a, ~a).bit_length() if max(a, ~a) else -1,
            )
        halves = (
            f"{{ .reg .b{n // 2} x, y; mov.b{n} {{x, y}}, a; mov.b{n} d, {{y, x}}; }} mov.b{n} d, d"
        )
        yield form(halves, same(f"b{n}", 1), lambda a, n=n: a >> n // 2 | a << n // 2)
    for mode, count in {"wrap": lambda c: c % 32, "clamp": partial(min, 32)}.items():
        yield form(
            f"shf.l.{mode}.b32",
            same("b32", 3),
            lambda a, b, c, n=count: (b << 32 | a) << n(c) >> 32,
        )
        yield form(
            f"shf.r.{mode}.b32", same("b32", 3), lambda a, b, c, n=count: (b << 32 | a) >> n(c)
        )
        yield form(f"bmsk.{mode}.b32", same("b32", 2), lambda a, b, n=count: 2 ** n(b) - 1 << n(a))
        for kind in ("s32", "u32"):
            yield form(
                f"szext.{mode}.{kind}",
                f"{kind} {kind} u32",
                lambda a, b, n=count, k=kind: field(k, a, 0, n(b)),
            )
    yield form("lop3.b32 d, a, b, c, 0xca", same("b32", 3), lambda a, b, c: a & b | ~a & c)
    yield form("lop3.b32 d, a, b, c, 0x96", same("b32", 3), lambda a, b, c: a ^ b ^ c)
    yield form("prmt.b32", same("b32", 3), permuted)
