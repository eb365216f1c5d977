"""From a description's `[absent]` rules to the small C++ functions that stand in for real ones."""

import dataclasses
import fnmatch
import re
from dataclasses import dataclass

from cudashim.catalogue import Shim, shapes
from cudashim.catalogue.absent_rules import (
    DRIVER_HOOKS,
    SCALARS,
    STOP,
    Field,
    Rule,
    Scalar,
    Struct,
    Text,
    Value,
    Write,
    is_pointer,
)
from cudashim.catalogue.manifest import Function
from cudashim.catalogue.release import CUDA_SCALE
from cudashim.errors import UserError

from . import cpp

MOST_HOOKED_FALLBACKS = 64  # Where the runtime's hooks are in use.
_NO_RULE = Rule(None, (), "", 1)
_HANDLE_HOOKS = {
    "register-binary": "registers",
    "register-part": "registers",
    "unregister-binary": "registers",
    "use-binary": "uses_handle",
}
_BUILT_IN = {
    "push-configuration": "launch",
    "pop-configuration": "launch",
    "channel-descriptor": "plain",
}
_MARKS = {"launch": "launch", "get-error": "get_error", "peek-error": "peek_error"}
_ERROR_WORDS = ("error-name", "error-string")


@dataclass(frozen=True)
class Body:
    """A generated function. It takes its first `arguments` arguments as words a0, a1..."""

    result: str
    arguments: int
    statements: tuple[str, ...]
    fields: tuple[str, ...] = ()  # Of the struct that it returns.


# Its caller would take whatever is in the registers for a result.
_NO_RESULT_AT_EXIT = (
    "cudashim: the process is ending, so a function cannot be forwarded. "
    "It has no way to report that. Stopping.\n"
)
_STOP_AT_EXIT = Body("void", 0, (f"os::print({cpp.string(_NO_RESULT_AT_EXIT)});", "os::stop();"))


@dataclass(frozen=True)
class Fallback:
    role: str
    library_missing: Body | str | None  # A str names a function in src/. None stops the process.
    symbol_missing: Body | str | None
    at_exit: Body | str | None  # None does nothing, and says so.
    gives_addresses: bool = False  # Of the shim's other functions.


@dataclass(frozen=True)
class Fallbacks:
    by_name: dict[str, Fallback]
    of_function: dict[str, str]
    our_codes: tuple[int, ...]


def plan_fallbacks(shim: Shim) -> Fallbacks:
    planner = _Planner(shim)
    named: dict[Fallback, str] = {}
    labels: dict[object, str] = {}
    of_function = {}
    for name, function in sorted(shim.manifest.functions.items()):
        rule = planner.rule_for(name)
        # Most functions have no rule of their own, and are planned once for all that are alike.
        group = planner.traits_of(function) if rule is _NO_RULE else name
        if group not in labels:
            fallback = planner.fallback(function, rule)
            if fallback not in named:
                label = name if rule is not _NO_RULE else _label(function.type)
                named[fallback] = label if label not in named.values() else f"{label}_{len(named)}"
            labels[group] = named[fallback]
        of_function[name] = labels[group]
    has_hooks = "runtime" in shim.generation.absent.source_folders
    if len(named) > (MOST_HOOKED_FALLBACKS if has_hooks else 256):
        raise UserError(
            f"{shim.generation.path}: absent: too many different fallbacks ({len(named)})"
        )
    by_name = {label: fallback for fallback, label in named.items()}
    return Fallbacks(by_name, of_function, tuple(sorted(planner.our_codes)))


def first_versions(shim: Shim) -> list[int]:
    """For each function, the CUDA version from which cuGetProcAddress hands it out, or 0."""
    exceptions = shim.generation.absent.entry_points.items()
    return [
        next(
            (version for pattern, version in exceptions if fnmatch.fnmatchcase(name, pattern)),
            function.since.encode(CUDA_SCALE),
        )
        for name, function in sorted(shim.manifest.functions.items())
    ]


def _label(c_type: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", c_type.replace("*", " pointer")).strip("_") or "unknown"


class _Planner:
    def __init__(self, shim: Shim) -> None:
        self.generation = shim.generation
        self.rules = shim.generation.absent
        self.release = shim.manifest.release
        self.cuda = shim.cuda
        self.our_codes = {self.rules.code}

    def rule_for(self, name: str) -> Rule:
        rules = self.rules.functions
        matches = (rule for pattern, rule in rules.items() if fnmatch.fnmatchcase(name, pattern))
        return rules.get(name) or next(matches, _NO_RULE)

    def traits_of(self, function: Function) -> tuple[str, str, bool, bool]:
        """All that decides the fallback of a function without a rule."""
        only_releases = shapes.matches(function.name, self.rules.releases)
        is_quiet = shapes.matches(function.name, self.rules.quiet)
        return function.kind, function.type, only_releases, is_quiet

    def fallback(self, function: Function, rule: Rule) -> Fallback:
        if rule.hook in _HANDLE_HOOKS:
            words = ", ".join(f"a{index}" for index in range(rule.arguments))
            call = f"runtime::{rule.hook.replace('-', '_')}(fallback_{function.name}, {{{words}}})"
            body = Body("Word", rule.arguments, (f"return {call};",))
            return Fallback(_HANDLE_HOOKS[rule.hook], body, body, body)
        if rule.hook in _BUILT_IN:
            built_in = f"runtime::{rule.hook.replace('-', '_')}"
            return Fallback(_BUILT_IN[rule.hook], built_in, built_in, built_in)
        if rule.hook in DRIVER_HOOKS:
            missing = self._body(function, rule, "code", self.rules.missing_code)
            at_exit = self._body(function, rule, "code", self.rules.exit_code)
            return Fallback("status", self._entry_point_query(rule.hook), missing, at_exit, True)
        if function.kind == "noreturn":
            return Fallback("plain", None, None, "os::stop")
        _, _, only_releases, is_quiet = self.traits_of(function)
        if function.kind == "unknown" and rule.returns is None:
            # Most of them return a status, and the end of the process must not abort.
            code = 0 if only_releases else self.rules.exit_code
            return Fallback("plain", None, None, Body("std::int64_t", 0, (f"return {code};",)))
        may_do_nothing = only_releases or is_quiet
        if _is_void(function) and not may_do_nothing and not rule.writes:
            return Fallback("plain", None, None, None)

        usual = self.rules.types.get(function.type)
        value = usual if rule.returns is None else rule.returns
        if value == STOP:
            return Fallback("plain", None, None, _STOP_AT_EXIT)
        if function.kind == "other":
            raise UserError(
                f"{self.generation.path}: absent.types: {function.name} returns {function.type!r}, "
                f'which a shim cannot make up; give that type the value "{STOP}"'
            )
        absent = self._body(function, rule, value, self.rules.code)
        is_status = function.type == self.rules.status
        if is_status and isinstance(rule.returns, int) and rule.returns != 0:
            self.our_codes.add(rule.returns)
        gives_error_text = any(write.field.value in _ERROR_WORDS for write in rule.writes)
        if usual is None or not _uses_code(usual) or gives_error_text:
            role = "host_only" if rule.hook == "host-only" else "plain"
            return Fallback(role, absent, absent, absent)
        # A query that succeeds without the library fails in one that lacks it, and writes nothing.
        failing = rule if rule.returns != 0 else dataclasses.replace(rule, writes=())
        missing = self._body(function, failing, usual, self.rules.missing_code)
        at_exit = self._body(function, failing, usual, 0 if only_releases else self.rules.exit_code)
        role = _MARKS.get(rule.hook, "status" if is_status else "plain")
        return Fallback(role, absent, missing, at_exit)

    def _entry_point_query(self, hook: str) -> Body:
        has_status = hook.endswith("with-status")
        query = f"{{a0, a1, a2, a3, {'a4' if has_status else 0}}}"
        newest = self.release.encode(CUDA_SCALE)
        call = f"{hook.replace('-', '_')}(CUDASHIM_LIBRARY, kFirstVersions, {newest}, {query})"
        return Body("int", 5 if has_status else 4, (f"return {call};",))

    def _body(self, function: Function, rule: Rule, value: Value | None, code: int) -> Body:
        statements = [self._statement(write, code) for write in rule.writes]
        fields: tuple[str, ...] = ()
        if _is_void(function):
            result = "void"
        elif value is None:
            raise UserError(
                f"{self.generation.path}: absent.types: {function.name} returns {function.type!r}, "
                "which has no failure value; add one"
            )
        elif isinstance(value, Struct):
            self._expect(
                function, f"struct{_size_of(value)}", f"a struct of {_size_of(value)} bytes"
            )
            result, fields = "Result", tuple(SCALARS[field.type][0] for field in value.fields)
            statements.append(
                f"return {{{', '.join(self._field(f, code) for f in value.fields)}}};"
            )
        else:
            field = Field(self._scalar_type(function, value), value)
            result = SCALARS[field.type][0]
            statements.append(f"return {self._field(field, code)};")
        used = [max(write.argument, write.size_argument or 0) + 1 for write in rule.writes]
        reads_first = any(
            word in ("property", "is-unknown", *_ERROR_WORDS) for word in _words(value, rule)
        )
        return Body(result, max([int(reads_first), *used]), tuple(statements), fields)

    def _statement(self, write: Write, code: int) -> str:
        offset = f", {write.offset}" if write.offset else ""
        put = f"absent::put(a{write.argument}, {self._field(write.field, code)}{offset});"
        if write.size_argument is None:
            return put
        return f"if (a{write.size_argument} >= {write.offset + SCALARS[write.field.type][1]}) {put}"

    def _scalar_type(self, function: Function, value: Scalar) -> str:
        if is_pointer(value):
            self._expect(function, "pointer", "a pointer")
            return "pointer"
        for kind in ("float", "double"):
            if kind in (function.kind, function.type):
                return kind
        if isinstance(value, float):
            self._expect(function, "double", "a decimal number")
            return "double"
        if function.kind != "pointer":
            self._expect(function, "integer", "a whole number")
        return "int64"

    def _expect(self, function: Function, kind: str, given: str) -> None:
        if function.kind not in (kind, "described", "unknown"):
            actual = re.sub(r"struct(\d+)", r"a struct of \1 bytes", function.kind)
            raise UserError(
                f"{self.generation.path}: absent: {function.name} returns {function.type!r} "
                f"({actual}), but its failure value is {given}"
            )

    def _field(self, field: Field, code: int) -> str:
        return f"static_cast<{SCALARS[field.type][0]}>({self._expression(field.value, code)})"

    def _expression(self, value: Scalar, code: int) -> str:
        if isinstance(value, Text):
            return cpp.string(value.text)
        if isinstance(value, float):
            return cpp.floating(value)
        if isinstance(value, int):
            return cpp.integer(value)
        release = self.release
        return {
            "code": str(code),
            "version": str(release.encode(self.generation.version.scale)),
            "major": str(release.major),
            "minor": str(release.minor),
            "patch": str(release.patch),
            "cuda-version": str(1000 * self.cuda),
            "property": f"absent::property(a0, {release.major}, {release.minor}, {release.patch})",
            "is-unknown": "!absent::is_known(kErrors, a0)",
            "version-parts": f"absent::kParts<{release.major}, {release.minor}, {release.patch}>",
            "null": "nullptr",
            "error-name": "absent::error_name(kErrors, a0)",
            "error-string": "absent::error_string(CUDASHIM_LIBRARY, kErrors, a0)",
            "explanation": "explanation(CUDASHIM_LIBRARY)",
        }[value]


def _is_void(function: Function) -> bool:
    return "void" in (function.kind, function.type)


def _words(value: Value | None, rule: Rule) -> list[Scalar | None]:
    own = [field.value for field in value.fields] if isinstance(value, Struct) else [value]
    return [*own, *(write.field.value for write in rule.writes)]


def _uses_code(value: Value) -> bool:
    return "code" in _words(value, _NO_RULE)


def _size_of(struct: Struct) -> int:
    sizes = [SCALARS[field.type][1] for field in struct.fields]
    end = 0
    for size in sizes:
        end += -end % size + size
    return end + -end % max(sizes)
