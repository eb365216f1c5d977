"""`cudashim inspect`. The fields are the keys of its JSON."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..catalogue import Catalogue
from ..catalogue.release import Release
from ..files import scratch_beside
from ..terminal import printable, size_in_words, some, table
from .analysis import Analysis, Use, analyse
from .contents import open_contents


@dataclass(frozen=True)
class LibraryReport:
    name: str
    cuda: int
    soname: str
    oldest_release: str
    functions: list[str]
    not_covered: list[str]
    needed_by: list[str]


@dataclass(frozen=True)
class Report:
    format: int
    libraries: list[LibraryReport]
    oldest_cuda: str | None
    set_by: list[str]
    static_runtime: list[str]
    not_covered: list[str]
    bundled: list[str]
    bytes_saved: int


def inspect(path: Path, catalogue: Catalogue, cuda: int | None = None) -> Report:
    with open_contents(path) as contents, scratch_beside(Path(tempfile.gettempdir())) as scratch:
        analysis = analyse(contents, catalogue, scratch, cuda)
    toolkit = [use for use in analysis.uses if use.shim.generation.in_toolkit and use.users]
    oldest = max(map(_oldest, toolkit), default=None)
    return Report(
        format=1,
        libraries=[
            LibraryReport(
                use.shim.name,
                use.shim.cuda,
                use.shim.soname,
                str(_oldest(use)),
                sorted(use.functions),
                sorted(use.lacking),
                use.users,
            )
            for use in analysis.uses
            if use.users
        ],
        oldest_cuda=str(oldest) if oldest else None,
        set_by=sorted(
            {
                name
                for use in toolkit
                for name in use.functions
                if use.shim.manifest.functions[name].since == oldest
            }
        ),
        static_runtime=analysis.static_runtimes,
        not_covered=sorted(
            {*analysis.not_covered, *(name for use in analysis.uses for name in use.lacking)}
        ),
        bundled=[member.name for member in analysis.leaving],
        bytes_saved=_bytes_saved(analysis),
    )


def why_too_new(report: Report, limit: Release) -> str | None:
    """A function that no manifest has may be of any release, so it does not pass either."""
    if report.oldest_cuda and Release.parse(report.oldest_cuda) > limit:
        cause = f" for {some(report.set_by)}" if report.set_by else ""
        return f"needs CUDA {report.oldest_cuda}{cause}, which is more than {limit}"
    unknown = [name for library in report.libraries for name in library.not_covered]
    return f"needs {some(unknown)}, which no release that cudashim knows has" if unknown else None


def as_text(report: Report) -> str:
    rows = [
        [each.name, each.soname, str(len(each.functions)), each.oldest_release]
        for each in report.libraries
    ]
    lines = (
        table(["Library", "SONAME", "Functions", "Since"], rows)
        if rows
        else ["It links no CUDA library that has a shim."]
    )
    facts = {
        "Oldest CUDA that has them all": report.oldest_cuda,
        "Set by": some(report.set_by),
        "NVIDIA's static runtime is inside": some(report.static_runtime),
        "Not covered": some(report.not_covered),
        "Bundled": some(report.bundled),
        "repair would save": size_in_words(report.bytes_saved) if report.bytes_saved > 0 else "",
    }
    return "\n".join(
        [*lines, "", *(printable(f"{key}: {value}") for key, value in facts.items() if value)]
    ).rstrip()


def _oldest(use: Use) -> Release:
    known = use.shim.manifest.functions
    first = min(function.since for function in known.values())
    return max((known[name].since for name in use.functions), default=first)


def _bytes_saved(analysis: Analysis) -> int:
    uses = [use for needs in analysis.to_replace.values() for use in needs.values()]
    shims = {use.shim.file("private") for use in uses}
    drop_ins = [use.shim.file("dropin") for use in analysis.drop_ins.values()]
    added = sum(shim.stat().st_size for shim in (*shims, *drop_ins) if shim.exists())
    return max(0, sum(member.size for member in analysis.leaving) - added)
