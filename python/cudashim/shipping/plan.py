"""What a repair changes: the shims that it adds, and the new contents of each file."""

import posixpath
import re
from collections import defaultdict
from pathlib import Path

from ..catalogue.shim import Shim
from ..errors import UserError
from . import tags
from .analysis import Analysis, Use
from .binaries import Binary, read_binary
from .contents import Contents, Member, copy_out
from .extra import supply_of, with_extra
from .rewriting import HashedShim, hashed_copy, link_to_shims, renamed_copy
from .tree import Tree
from .writing import Changes


class Plan:
    def __init__(
        self,
        contents: Contents,
        analysis: Analysis,
        scratch: Path,
        extra: str | None,
        driver: Shim | None = None,
    ) -> None:
        """`driver` is given if its drop-in is to be shipped as well."""
        self.contents = contents
        self.analysis = analysis
        self.supply = supply_of(analysis)
        self.added: dict[str, Path] = {}
        self.name = contents.name
        self.still_required: list[str] = []
        self.texts: dict[str, bytes] = {}  # Metadata files that change.
        self._scratch = scratch
        self._shims: dict[Path, HashedShim] = {}
        self._aliases = _aliases(analysis.tree)
        # The output's binaries. Those that change are entered as they read after the change.
        self._binaries = dict(analysis.tree.binaries)

        _refuse_other_systems(contents, analysis)
        shims = [*self._add_shims(), *self._check_drop_ins()]
        self.glibc = tags.newest_glibc([*shims, *(self._add_drop_in(driver) if driver else [])])
        if contents.kind == "binary":
            self._bring_earlier_shims()
        if contents.kind == "wheel":
            self._edit_metadata(extra)
        tree, dropped = analysis.tree, analysis.bundle.dropped
        links = {link for link in tree.links if tree.name_at(tree.path_of(link)) in dropped}
        self.changes = Changes(dropped | links, self.added, self._rewritten)

    @property
    def changes_anything(self) -> bool:
        return bool(self.analysis.leaving or self.added or self.texts)

    def result(self, place: Path) -> Tree:
        """The output, once each of its members has been asked for through `changes`."""
        dropped = self.changes.dropped
        binaries = {name: each for name, each in self._binaries.items() if name not in dropped}
        links = {name: to for name, to in self.contents.links.items() if name not in dropped}
        return Tree(self.contents, binaries, links, place)

    def _add_shims(self) -> list[Binary]:
        for name, needs in self.analysis.to_replace.items():
            for need, use in needs.items():
                _refuse_lost_versions(name, self.analysis.tree.binaries[name], need, use)
                shim = self._shim(use)
                self._check(name, use, shim.binary)
                member = posixpath.join(self._home_for(name), shim.path.name)
                self.added[member], self._binaries[member] = shim.path, shim.binary
        return [shim.binary for shim in self._shims.values()]

    def _add_drop_in(self, shim: Shim) -> list[Binary]:
        """Beside the shims, where the run path of each rewritten binary leads a `dlopen` too."""
        use, file = Use(shim), self._scratch / shim.soname
        drop_in = renamed_copy(self._file_of(use, "dropin"), shim.soname, file)
        added = []
        for name in self.analysis.to_replace:
            self._check(name, use, drop_in)
            member = posixpath.join(self._home_for(name), shim.soname)
            if member not in self._binaries:
                self.added[member], self._binaries[member] = file, drop_in
                added.append(drop_in)
        return added

    def _check_drop_ins(self) -> list[Binary]:
        drop_ins = []
        for name, use in self.analysis.drop_ins.items():
            drop_ins.append(self._make_drop_in(name, self._scratch / "binary"))
            self._check(name, use, drop_ins[-1])
        return drop_ins

    def _file_of(self, use: Use, form: str) -> Path:
        file = use.shim.file(form)
        if not file.is_file():
            raise UserError(
                f"{use.shim.soname} needs the shim {file}, which this build does not have"
            )
        return file

    def _shim(self, use: Use) -> HashedShim:
        file = self._file_of(use, "private")
        if file not in self._shims:
            self._shims[file] = hashed_copy(file, use.shim.private_node, self._scratch)
        return self._shims[file]

    def _make_drop_in(self, name: str, file: Path) -> Binary:
        soname = self.analysis.tree.binaries[name].soname or posixpath.basename(name)
        return renamed_copy(self._file_of(self.analysis.drop_ins[name], "dropin"), soname, file)

    def _check(self, name: str, use: Use, shim: Binary) -> None:
        cpu = self.analysis.tree.binaries[name].cpu
        if cpu != shim.cpu:
            raise UserError(
                f"{name} is for another CPU: {cpu}, where these shims are for {shim.cpu};"
                " see --shims"
            )
        for symbol in sorted((use.lacking.keys() | use.functions) - shim.exports):
            raise UserError(
                f"{use.lacking.get(symbol, name)} imports {symbol}, which the shim of {use.shim.soname}"
                f" lacks; --keep {use.shim.generation.library} leaves that library as it is"
            )

    def _bring_earlier_shims(self) -> None:
        """A binary that was repaired before takes along the shims that lie beside it."""
        for name, binary in self.analysis.tree.binaries.items():
            for need in binary.needs:
                file = self.contents.path.parent / need
                is_kept = need not in self.analysis.to_replace.get(name, {})
                is_shim = need.startswith("libshim_") and file.is_file()
                if is_kept and is_shim and (shim := read_binary(file)):
                    self.added[need], self._binaries[need] = file, shim

    def _home_for(self, name: str) -> str:
        """The folder of the shims that the binary `name` uses."""
        if self.contents.kind != "wheel":
            return "cudashim.libs" if self.contents.kind == "folder" else ""
        # Where scripts and data are installed, relative to site-packages, only the installer knows.
        if re.match(r"[^/]+\.data/", self.contents.installed(name)):
            return posixpath.dirname(name)
        return self.contents.name.partition("-")[0] + ".libs"

    def _ways_to_shims(self, name: str) -> list[str]:
        """$ORIGIN is the folder of the name that a file was opened by, so each name needs a way."""
        home = f"/{self._home_for(name)}"
        places = (f"/{self.contents.installed(each)}" for each in self._aliases[name])
        ways = (posixpath.relpath(home, posixpath.dirname(place)) for place in places)
        return ["$ORIGIN" if way == "." else f"$ORIGIN/{way}" for way in ways]

    def _rewritten(self, member: Member) -> Path | None:
        name, file = member.name, self._scratch / "binary"
        if name in self.texts:
            file.write_bytes(self.texts[name])
        elif name in self.analysis.drop_ins:
            self._binaries[name] = self._make_drop_in(name, file)
        elif name in self.analysis.to_replace:
            shims = {need: self._shim(use) for need, use in self.analysis.to_replace[name].items()}
            binary, ways = self.analysis.tree.binaries[name], self._ways_to_shims(name)
            unpacked = self.analysis.reading.unpacked.pop(name, None)
            file = unpacked.replace(file) if unpacked else copy_out(member, file)
            try:
                self._binaries[name] = link_to_shims(file, binary, shims, ways)
            except UserError as error:
                raise UserError(f"{name}: {error}") from error
        else:
            return None
        return file

    def _edit_metadata(self, extra: str | None) -> None:
        self.name = tags.retagged_name(self.name, self.glibc)
        old = {name: self.contents.metadata_file(name) for name in ("WHEEL", "METADATA")}
        new = {"WHEEL": tags.retagged_wheel_file(old["WHEEL"], self.glibc)}
        if extra:
            new["METADATA"], self.still_required = with_extra(old["METADATA"], extra, self.supply)
        for name, text in new.items():
            if text != old[name]:
                member = f"{self.contents.dist_info}/{name}"
                self.texts[member] = text.encode(errors="surrogateescape")


def _refuse_other_systems(contents: Contents, analysis: Analysis) -> None:
    if "musllinux" in contents.metadata_file("WHEEL") + contents.name.rpartition("-")[2]:
        raise UserError(f"{contents.path} is for musl, and the shims need glibc")
    for name in analysis.to_replace:
        if any("musl" in need for need in analysis.tree.binaries[name].needs):
            raise UserError(f"{name} is for musl, and the shims need glibc")


def _refuse_lost_versions(name: str, binary: Binary, need: str, use: Use) -> None:
    for version in binary.version_needs:
        if version.file == need and not use.shim.private_node:
            raise UserError(
                f"{name} needs the symbol version {version.name} of {need}, and its shim has none;"
                " generate the shim with --library-dir, or give its description a version_node"
            )


def _aliases(tree: Tree) -> dict[str, list[str]]:
    """For each binary, all the names that it can be opened by: its hard and its symbolic links."""
    groups: dict[object, list[str]] = defaultdict(list)
    aliases = {}
    for member in (each for each in tree.contents.members if each.name in tree.binaries):
        status = member.path.stat() if member.path else None
        aliases[member.name] = groups[(status.st_dev, status.st_ino) if status else member.name]
        aliases[member.name].append(member.name)
    for link in tree.links:
        name = tree.name_at(tree.path_of(link))
        if name and not tree.binaries[name].is_program:
            aliases[name].append(link)
    return aliases
