"""Reading requirements files as pip does, so that a mistake is named with its file and line."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from ..errors import UserError
from ..files import read_text

_SIZE_LIMIT = 16 << 20
_SHORT = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-i": "--index-url",
    "-f": "--find-links",
}
_FLAGS = "--no-index --pre --prefer-binary --require-hashes".split()
_WITH_VALUE = [
    *_SHORT.values(),
    *"--extra-index-url --trusted-host --no-binary --only-binary --use-feature".split(),
    *"--all-releases --only-final --hash --config-settings -C --global-option".split(),
]
_PATH_OR_URL = re.compile(r"[./~]|[\w+]+://|file:|\$\{|[\w./-]*(/|\.(whl|zip|tar\.gz)\b)")


@dataclass
class Requirements:
    """What a resolver is to be given: lines in pip's format, without hashes."""

    lines: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    hashed: list[Requirement] = field(default_factory=list)

    def add(self, text: str, place: str, is_constraint: bool = False) -> Requirement | None:
        """None for a path or a URL, which only the resolver can look into."""
        try:
            requirement = None if _PATH_OR_URL.match(text) else Requirement(text)
        except InvalidRequirement as error:
            problem = str(error).partition("\n")[0]
            raise UserError(f"{place}: {text[:80]!r} is no requirement: {problem}") from error
        (self.constraints if is_constraint else self.lines).append(text)
        return requirement

    def add_file(
        self, path: Path, is_constraint: bool = False, above: tuple[Path, ...] = ()
    ) -> None:
        for number, line in _logical_lines(read_text(path, _SIZE_LIMIT)):
            place = f"{path}: line {number}"
            text, options = _split(line, place)
            if text:
                requirement = self.add(text, place, is_constraint)
                if requirement and not is_constraint and "--hash" in dict(options):
                    self.hashed.append(requirement)
                continue
            for option, value in options:
                if option in ("--requirement", "--constraint") and "://" not in value:
                    included, chain = path.parent / value, (*above, path.resolve())
                    if not included.is_file():
                        raise UserError(f"{place}: {included}: no such file")
                    if included.resolve() in chain:
                        raise UserError(f"{place}: {included} includes itself")
                    self.add_file(included, option == "--constraint", chain)
                elif option == "--find-links" and os.path.exists(path.parent / value):
                    self.lines.append(f"{option} {(path.parent / value).resolve().as_uri()}")
                elif option == "--editable":
                    self.lines.append(value)
                elif option not in ("--require-hashes", "--hash"):
                    self.lines.append(f"{option} {value}")


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Joined and without comments, each with the number of its first line."""
    joined, start = "", 0
    for number, line in enumerate([*text.split("\n"), ""], 1):
        start = start or number
        line = re.sub(r"(^|\s)#.*", "", line).rstrip()
        joined += line.removesuffix("\\")
        if not line.endswith("\\"):
            if joined.strip():
                yield start, joined.strip()
            joined, start = "", 0


def _split(line: str, place: str) -> tuple[str, list[tuple[str, str]]]:
    """The requirement, and the options with their values."""
    text, *rest = re.split(r"(?:^|\s)(?=--?[A-Za-z])", line, maxsplit=1)
    try:
        words = iter(shlex.split("".join(rest)))
    except ValueError as error:
        raise UserError(f"{place}: {error}") from error
    options = []
    for word in words:
        option, _, value = word.partition("=")
        if word[:2] in _SHORT:
            option, value = _SHORT[word[:2]], word[2:].removeprefix("=")
        if option not in (*_FLAGS, *_WITH_VALUE):
            raise UserError(f"{place}: {word[:80]!r} is no option of a requirements file")
        if option in _WITH_VALUE and not (value := value or next(words, "")):
            raise UserError(f"{place}: {option} needs a value")
        options.append((option, value))
    return text.strip(), options
