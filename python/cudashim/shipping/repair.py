"""`cudashim repair`: a wheel, folder or binary that ships hashed private shims."""

import filecmp
import os
import posixpath
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..codegen.errors import UserError
from ..codegen.files import scratch_beside
from ..codegen.interrupts import uninterrupted
from ..codegen.layout import shim_folder
from ..codegen.render import private_node
from ..terminal import printable, size_in_words
from . import wheel_metadata
from .analysis import Analysis, Use, analyse
from .binaries import read_binary
from .contents import Contents, Member, copy_out, open_contents
from .rewriting import HashedShim, hashed_copy, link_to_shims
from .writing import Changes, write_files, write_wheel


@dataclass(frozen=True)
class Outcome:
    output: Path
    analysis: Analysis
    added: list[str]
    wheels: list[str]
    retagged_for: str | None


def repair(
    path: Path, folder: Path, lib: Path, cuda: int | None = None, extra: str | None = None
) -> Outcome:
    """`lib` is the lib/cudashim folder of the build whose shims are to be shipped."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; the output is a folder")
    if path.is_dir() and folder.resolve().is_relative_to(path.resolve()):
        raise UserError(f"{folder} is inside the input; give another folder")
    with open_contents(path) as contents, scratch_beside(folder) as scratch:
        if extra and contents.kind != "wheel":
            raise UserError("--extra changes a wheel's metadata, and this is no wheel")
        plan = _Plan(contents, analyse(contents, scratch, cuda), scratch, lib, extra)
        output = folder / plan.name
        if output.exists() and output.samefile(path):
            raise UserError(f"the output would replace {path}; give another folder")
        plan.write(scratch / "output")
        _publish(scratch / "output", output, contents.kind)
    retagged = f"2.{plan.glibc}" if contents.kind == "wheel" and plan.name != path.name else None
    return Outcome(output, plan.analysis, sorted(plan.added), plan.wheels, retagged)


def as_text(outcome: Outcome) -> str:
    analysis = outcome.analysis
    lines = [f"rewrote {name}" for name in analysis.to_replace]
    lines += [f"added {name}" for name in outcome.added]
    lines += [
        f"dropped {member.name} ({size_in_words(member.size)})" for member in analysis.bundled
    ]
    lines = lines or ["no binary needed a change"]
    if outcome.retagged_for:
        lines.append(f"retagged: these shims need glibc {outcome.retagged_for}")
    lines += [f"still needs {name}, which has no shim" for name in analysis.not_covered]
    lines += [
        f"{name} holds NVIDIA's static runtime, which stays" for name in analysis.static_runtimes
    ]
    if outcome.wheels:
        lines.append(f"the real libraries come from: {' '.join(outcome.wheels)}")
    return "\n".join(map(printable, [*lines, f"wrote {outcome.output}"]))


class _Plan:
    def __init__(
        self, contents: Contents, analysis: Analysis, scratch: Path, lib: Path, extra: str | None
    ) -> None:
        self.contents = contents
        self.analysis = analysis
        self.scratch = scratch
        self.lib = lib
        self.shims: dict[Path, HashedShim] = {}
        self.added: dict[str, Path] = {}
        for name, needs in analysis.to_replace.items():
            for use in needs.values():
                shim = self._shim(use)
                self._check(name, use, shim)
                self.added[posixpath.join(self._home_for(name), shim.path.name)] = shim.path
        if contents.kind == "binary":
            self._bring_earlier_shims()
        versions = (need.name for shim in self.shims.values() for need in shim.binary.version_needs)
        self.glibc = max(
            (int(v.split(".")[1]) for v in versions if v.startswith("GLIBC_2.")), default=0
        )
        self.wheels = sorted({use.library.builds[use.cuda].wheel for use in analysis.uses} - {""})
        self.name = Path(os.path.abspath(contents.path)).name
        self.texts: dict[str, bytes] = {}
        if contents.kind == "wheel":
            self.name = wheel_metadata.retagged_name(self.name, self.glibc)
            self._edit_metadata(extra)

    def write(self, output: Path) -> None:
        changes = Changes(
            {member.name for member in self.analysis.bundled}, self.added, self._rewritten
        )
        if self.contents.kind != "wheel":
            write_files(self.contents, changes, output)
        elif changes.dropped or changes.added or self.texts:
            write_wheel(self.contents, changes, output)
        else:
            for member in self.contents.members:  # Reading is what finds damage.
                copy_out(member, Path(os.devnull))
            shutil.copyfile(self.contents.path, output)

    def _shim(self, use: Use) -> HashedShim:
        file = shim_folder(use.cuda, lib=self.lib) / use.library.private_soname(use.cuda)
        if not file.is_file():
            raise UserError(f"{use.soname} needs the shim {file}, which this build does not have")
        if file not in self.shims:
            node = private_node(use.library.name, use.cuda) if use.manifest.version_node else ""
            self.shims[file] = hashed_copy(file, node, self.scratch)
        return self.shims[file]

    def _check(self, name: str, use: Use, shim: HashedShim) -> None:
        cpu = self.analysis.binaries[name].cpu
        if cpu != shim.binary.cpu:
            raise UserError(
                f"{name} is for another CPU: {cpu}, where these shims are for {shim.binary.cpu};"
                " see --shims"
            )
        for symbol in sorted(use.lacking.keys() | (use.functions - shim.binary.exports)):
            raise UserError(
                f"{use.lacking.get(symbol, name)} imports {symbol}, which the shim of {use.soname}"
                " lacks"
            )

    def _bring_earlier_shims(self) -> None:
        """A binary that was repaired before takes along the shims that lie beside it."""
        for binary in self.analysis.binaries.values():
            for need in binary.needs:
                file = self.contents.path.parent / need
                is_kept = need not in self.analysis.to_replace.get(self.contents.path.name, {})
                if is_kept and need.startswith("libshim_") and file.is_file() and read_binary(file):
                    self.added[need] = file

    def _home_for(self, name: str) -> str:
        """The folder of the shims that the binary `name` uses."""
        if self.contents.kind != "wheel":
            return "cudashim.libs" if self.contents.kind == "folder" else ""
        # Where scripts and data are installed, relative to site-packages, only the installer knows.
        if re.match(r"[^/]+\.data/", self._installed(name)):
            return posixpath.dirname(name)
        return self.contents.path.name.partition("-")[0] + ".libs"

    def _installed(self, name: str) -> str:
        return (
            re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", name)
            if self.contents.kind == "wheel"
            else name
        )

    def _rewritten(self, member: Member) -> Path | None:
        file = self.scratch / "binary"
        if member.name in self.texts:
            file.write_bytes(self.texts[member.name])
            return file
        if member.name not in self.analysis.to_replace:
            return None
        shims = {
            need: self._shim(use) for need, use in self.analysis.to_replace[member.name].items()
        }
        way = posixpath.relpath(
            f"/{self._home_for(member.name)}", posixpath.dirname(f"/{self._installed(member.name)}")
        )
        origin = "$ORIGIN" if way == "." else f"$ORIGIN/{way}"
        try:
            link_to_shims(
                copy_out(member, file), self.analysis.binaries[member.name], shims, origin
            )
        except UserError as error:
            raise UserError(f"{member.name}: {error}") from error
        return file

    def _edit_metadata(self, extra: str | None) -> None:
        for member in self.contents.members:
            folder, _, name = member.name.rpartition("/")
            if folder != self.contents.dist_info or name not in ("WHEEL", "METADATA"):
                continue
            with member.open() as file:
                new = old = file.read().decode(errors="surrogateescape")
            if name == "WHEEL":
                new = wheel_metadata.retagged_wheel_file(old, self.glibc)
            elif extra:
                new = wheel_metadata.with_extra(
                    old, extra, self.wheels, not self.analysis.not_covered
                )
            if new != old:
                self.texts[member.name] = new.encode(errors="surrogateescape")


def _publish(made: Path, output: Path, kind: str) -> None:
    if kind == "folder" and output.exists():
        if not _is_same_tree(made, output):
            raise UserError(f"{output} exists and differs; remove it or give another folder")
        return
    with uninterrupted():
        output.parent.mkdir(parents=True, exist_ok=True)
        if kind != "binary":
            made.replace(output)
            return
        # The binary last, so that it never stands without its shims.
        for file in sorted(made.iterdir(), key=lambda file: file.name == output.name):
            file.replace(output.parent / file.name)


def _is_same_tree(left: Path, right: Path) -> bool:
    names = [{path.relative_to(root) for path in root.rglob("*")} for root in (left, right)]
    files = (name for name in names[0] if (left / name).is_file())
    return names[0] == names[1] and all(
        filecmp.cmp(left / name, right / name, False) for name in files
    )
