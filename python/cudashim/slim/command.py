"""Planning the changes to a folder, and making them one package at a time."""

import contextlib
import fcntl
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..catalogue import Catalogue, Shim
from ..errors import UserError
from ..placeholders import wheels
from ..placeholders.mark import marked
from ..shipping.identities import Identifier
from . import switch
from .copies import Copy, find_copies
from .drop_ins import DropIn, DropIns
from .left_out import LeftOut, find_left_out
from .owners import Owner, pip_for
from .staying import find_staying
from .survey import Survey, survey


@dataclass(frozen=True)
class Job:
    """The copies that change in one step: those of a package, or of packages that share a file."""

    owners: Sequence[Owner]
    copies: Sequence[Copy]


@dataclass(frozen=True)
class Plan:
    found: Survey
    jobs: list[Job]
    drop_ins: dict[Copy, DropIn]
    staying: dict[Copy, str]
    left_out: list[LeftOut]
    bytes_saved: int
    bytes_linked_elsewhere: int  # Of those, what a link from outside still keeps on the disk.


def slim(folder: Path, catalogue: Catalogue, keep: Collection[str], is_dry_run: bool) -> Plan:
    if not folder.is_dir():
        raise UserError(f"{folder}: {'not a folder' if folder.exists() else 'no such folder'}")
    root = folder.resolve()
    with _locked(root):
        found = survey(root)
        if found.switches and is_dry_run:
            raise UserError(f"an earlier slim of {folder} was cut off; run it without --dry-run")
        for unfinished in found.switches:
            switch.settle(unfinished)
        plan = _plan(survey(root) if found.switches else found, catalogue, keep)
        if not is_dry_run:
            _carry_out(plan)
    return plan


def cure_for(shim: Shim, owners: Sequence[Owner]) -> str:
    """For the placeholder's own message. It names no folder, since an image's tree moves."""
    if owners:
        return owners[0].reinstall(owners[:1], with_place=False)
    return f"copy NVIDIA's {shim.soname} back, which `cudashim slim` replaced"


@contextlib.contextmanager
def _locked(root: Path) -> Iterator[None]:
    descriptor = os.open(root, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise UserError(f"another slim is at work in {root}") from error
        yield
    finally:
        os.close(descriptor)


def _plan(found: Survey, catalogue: Catalogue, keep: Collection[str]) -> Plan:
    identifier = Identifier(catalogue)
    copies = find_copies(found, identifier)
    reasons = find_staying(found, copies, identifier, keep)
    going = [copy for copy in copies if copy.shim not in reasons]
    staying = {copy: reasons[copy.shim] for copy in copies if copy.shim in reasons}
    left_out = [_checked(each, keep) for each in find_left_out(found.records, catalogue)]
    maker = DropIns(found, going, identifier)
    drop_ins = {copy: maker.for_place_of(copy) for copy in going if copy.has_drop_in}
    return Plan(found, _jobs(going), drop_ins, staying, left_out, *_savings(going, drop_ins))


def _checked(wheel: LeftOut, keep: Collection[str]) -> LeftOut:
    if isinstance(wheel.outcome, str):
        return wheel
    if any(shim.name in keep for shim in wheel.outcome.shims):
        return LeftOut(wheel.site, wheel.name, "--keep names it")
    libraries = (name for name in wheels.files_of(wheel.outcome, [], "") if ".so" in name)
    if taken := next((name for name in libraries if os.path.lexists(wheel.site / name)), None):
        return LeftOut(wheel.site, wheel.name, f"{taken} is there already")
    return wheel


def _jobs(copies: Sequence[Copy]) -> list[Job]:
    """Files that no package owns go by their folder."""
    groups: list[tuple[set[object], list[Copy]]] = []
    for copy in copies:
        keys: set[object] = set(copy.owners) or {copy.path.parent}
        joined = [group for group in groups if group[0] & keys]
        groups = [group for group in groups if group not in joined]
        members = [each for _, others in joined for each in others]
        groups.append((keys.union(*(others for others, _ in joined)), [*members, copy]))
    jobs = [Job(list(dict.fromkeys(o for c in each for o in c.owners)), each) for _, each in groups]
    # A real library cannot load over a drop-in of its companion, so it has to go first.
    ordered: list[Job] = []
    while jobs:
        unneeded = [job for job in jobs if not any(_needs(o, job) for o in jobs if o is not job)]
        ordered += unneeded or jobs
        jobs = [job for job in jobs if job not in ordered]
    return ordered


def _needs(user: Job, job: Job) -> bool:
    names = {copy.binary.soname for copy in job.copies}
    return any(names.intersection(copy.binary.needs) for copy in user.copies)


def _savings(copies: Sequence[Copy], drop_ins: Mapping[Copy, DropIn]) -> tuple[int, int]:
    statuses = [copy.path.stat() for copy in copies]
    files = {(status.st_dev, status.st_ino): status for status in statuses}
    names = [(status.st_dev, status.st_ino) for status in (copy.path.lstat() for copy in copies)]
    elsewhere = sum(s.st_size for key, s in files.items() if s.st_nlink > names.count(key))
    spares = {path: file for each in drop_ins.values() for path, file in each.spares.items()}
    added = sum(len(each.contents) for each in drop_ins.values())
    added += sum(file.stat().st_size for file in spares.values())
    saved = max(0, sum(status.st_size for status in files.values()) - added)
    return saved, min(saved, elsewhere)


def _carry_out(plan: Plan) -> None:
    for job in plan.jobs:
        with _naming_on_failure(", ".join(o.name for o in job.owners) or job.copies[0].path.parent):
            _replace(job, plan)
    for wheel in plan.left_out:
        if isinstance(wheel.outcome, wheels.Placeholder):
            with _naming_on_failure(wheel.name):
                _install(wheel.outcome, wheel.site)


def _replace(job: Job, plan: Plan) -> None:
    found = plan.found
    changes: dict[Path, bytes | None] = dict.fromkeys(copy.path for copy in job.copies)
    for copy in (each for each in job.copies if each.has_drop_in):
        drop_in = plan.drop_ins[copy]
        changes[copy.path] = marked(drop_in.contents, cure_for(copy.shim, copy.owners))
        changes |= {path: file.read_bytes() for path, file in drop_in.spares.items()}
    removed = {copy.path for copy in job.copies if not copy.has_drop_in}
    links = [link for link in found.links if link not in changes and link.resolve() in removed]
    with_links = changes | dict.fromkeys(links)
    for owner in job.owners:
        changes |= owner.edited_records(with_links)
    switch.switch(changes, links)


def _install(placeholder: wheels.Placeholder, site: Path) -> None:
    files = wheels.files_of(placeholder, [], pip_for(site, with_place=False))
    files[f"{placeholder.stem}.dist-info/INSTALLER"] = b"cudashim\n"
    files = {name: data for name, data in files.items() if not os.path.lexists(site / name)}
    paths = {site / name: data for name, data in wheels.with_record(placeholder, files).items()}
    if outside := next((path for path in paths if site not in path.resolve().parents), None):
        raise UserError(f"{outside} leads out of the folder, so {placeholder.name} was not added")
    switch.switch(paths)


@contextlib.contextmanager
def _naming_on_failure(package: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"cannot change {package}: {error}. Each package is whole; mend that and run slim again"
        ) from error
