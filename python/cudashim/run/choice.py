"""Which drop-ins `run` offers. A program may take a drop-in's mere presence for an answer."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import _locator
from .._locator import Target
from ..layout import shim_folder
from .evidence import Evidence, gather


@dataclass(frozen=True)
class Choice:
    drop_in: Path
    is_offered: bool
    reason: str


def choose(
    command: Sequence[str], cuda: int | None, everything: bool, left_out: Collection[str]
) -> list[Choice]:
    """One choice for each SONAME. `left_out` has libraries' names."""
    own, python = (Evidence(), Evidence()) if everything else gather(command)
    chooser = _Chooser(own, python, cuda)
    choices: dict[str, Choice] = {}
    # Of majors that share a SONAME the one in use serves, else the newest.
    for target in sorted(_locator.all_targets(), key=lambda each: each.cuda not in chooser.majors):
        file = shim_folder(target.cuda, "dropin") / target.soname
        if cuda not in (None, target.cuda) or target.soname in choices or not file.exists():
            continue
        if target.name in left_out:
            choices[target.soname] = Choice(file, False, "--except names it")
        elif everything:
            choices[target.soname] = Choice(file, True, "--all")
        else:
            choices[target.soname] = Choice(file, *chooser.decide(target))
    return sorted(choices.values(), key=lambda choice: choice.drop_in.name)


class _Chooser:
    def __init__(self, own: Evidence, python: Evidence, cuda: int | None) -> None:
        self.own = own
        self.python = python
        self.cuda = cuda
        self.majors = python.majors | own.majors

    def decide(self, target: Target) -> tuple[bool, str]:
        """Whether to offer it, and why. The strongest evidence comes first."""
        name, own, python = target.soname, self.own, self.python
        if name in own.lacking:
            return True, own.lacking[name]
        # One package's run path to NVIDIA's wheel serves the packages that are imported after it.
        is_shared = name in python.in_wheels and name in python.on_run_path
        if name in python.lacking and not is_shared and name not in own.on_run_path:
            return True, python.lacking[name]
        if path := self._found_unaided(target):
            return False, f"the command finds {path}"
        if self.cuda:
            return True, f"--cuda {self.cuda}"
        if name in python.required:
            return True, python.required[name]
        siblings = _locator.targets_named(target.name, None)
        majors = {sibling.cuda for sibling in siblings if sibling.soname == name}
        if self.majors and not majors.intersection(self.majors):
            return False, self.majors[max(self.majors)]
        for other in (sibling for sibling in siblings if sibling.soname != name):
            if path := self._found_unaided(other) or self._installed_instead(target, other):
                return False, f"nothing needs it, and {path} is there"
        return True, "the loader would not find it"

    def _found_unaided(self, target: Target) -> str | None:
        for places in (self.own.on_run_path, self.python.on_run_path, self.python.in_wheels):
            if target.soname in places:
                return places[target.soname]
        return _loaders_copy(target)

    def _installed_instead(self, target: Target, other: Target) -> str | None:
        """The other major's copy, if the shims' search finds that sooner than one of `target`."""
        theirs = _found_by_search(other)
        if theirs is None or _locator.rank(_found_by_search(target)) <= _locator.rank(theirs):
            return None
        # The command's own major is offered even so: without it, the command would have none.
        return None if self.majors and other.cuda not in self.majors else theirs.path


@functools.cache
def _loaders_copy(target: Target) -> str | None:
    """A link stub or a broken file is no better than none, and the drop-in goes before it."""
    path = _locator.file_for(target.soname)
    return path if path and _locator.judge(target, path) in ("usable", "shim") else None


@functools.cache
def _found_by_search(target: Target) -> _locator.FoundLibrary | None:
    return _locator.search(target, "find").found
