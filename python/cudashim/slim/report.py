"""What `slim` did, for a person."""

import os
from collections import defaultdict
from collections.abc import Iterator

from ..placeholders.mark import reinstall_command
from ..placeholders.wheels import Placeholder
from ..terminal import printable, size_in_words, some
from .command import Plan
from .owners import Owner, pip_for


def as_text(plan: Plan, is_dry_run: bool) -> str:
    lines = [*_changes(plan, is_dry_run), *_not_changed(plan)]
    commands = list(_ways_back(plan))
    if not plan.jobs and not commands:
        return "\n".join(map(printable, [*lines, "Nothing to replace."]))
    lines.append(f"{'Would save' if is_dry_run else 'Saved'} {size_in_words(plan.bytes_saved)}.")
    if plan.bytes_linked_elsewhere:
        lines[-1] += (
            f" Of that, {size_in_words(plan.bytes_linked_elsewhere)} stays on the disk until the"
            " installer's cache, or whatever else links to those files, is cleared."
        )
    if unowned := [job.copies[0].path.parent for job in plan.jobs if not job.owners]:
        folders = some([os.path.relpath(folder, plan.found.root) for folder in unowned])
        lines.append(f"No package owns the libraries in {folders}; to undo, copy them there again.")
        if any(folder.name == "rpm" for folder in plan.found.records):
            lines.append("If RPM installed them, its database is now stale: use `dnf reinstall`.")
    if commands:
        lines += ["To bring the real libraries back:", *(f"  {command}" for command in commands)]
    return "\n".join(map(printable, lines))


def _changes(plan: Plan, is_dry_run: bool) -> Iterator[str]:
    verbs = ("replaced", "removed", "added")
    replaced, removed, added = ("would replace", "remove", "would add") if is_dry_run else verbs
    for job in plan.jobs:
        folder = os.path.relpath(job.copies[0].path.parent, plan.found.root)
        parts = [
            f"{verb} {some(names, 4)}"
            for verb, wanted in ((replaced, True), (removed, False))
            if (names := sorted(c.path.name for c in job.copies if c.has_drop_in == wanted))
        ]
        yield f"{', '.join(owner.name for owner in job.owners) or folder}: {'; '.join(parts)}"
    for wheel in plan.left_out:
        if isinstance(wheel.outcome, Placeholder):
            yield f"{wheel.name}: {added} a placeholder for {wheel.outcome.version}, which is required"
    guessed = (c for job in plan.jobs for c in job.copies if c.is_guess and c.has_drop_in)
    if names := [f"{copy.shim.cuda} for {copy.path.name}" for copy in guessed]:
        yield f"guessed the CUDA major: {some(names)}"


def _not_changed(plan: Plan) -> Iterator[str]:
    by_reason = defaultdict(list)
    for copy, reason in plan.staying.items():
        by_reason[reason].append(copy.path.name)
    for reason, names in by_reason.items():
        yield f"left {some(sorted(set(names)), 4)} alone: {reason}"
    for wheel in plan.left_out:
        if isinstance(wheel.outcome, str):
            yield f"{wheel.name} is required and not installed, and gets no placeholder: {wheel.outcome}"
    for folder, reason in plan.found.skipped.items():
        yield f"did not look in {os.path.relpath(folder, plan.found.root)}: {reason}"


def _ways_back(plan: Plan) -> Iterator[str]:
    by_installer: dict[str, list[Owner]] = defaultdict(list)
    for owner in (owner for job in plan.jobs for owner in job.owners):
        by_installer[owner.installer(with_place=True)].append(owner)
    for owners in by_installer.values():
        yield owners[0].reinstall(sorted(owners, key=lambda each: each.name), with_place=True)
    added = defaultdict(list)
    for wheel in plan.left_out:
        if isinstance(wheel.outcome, Placeholder):
            added[wheel.site].append((wheel.name, str(wheel.outcome.version)))
    for site, pins in added.items():
        yield reinstall_command(pip_for(site, with_place=True), pins)
