"""The table in docs/libraries.md, made from the manifests."""

import re

from cudashim.catalogue.description import Description, shipped
from cudashim.catalogue.manifest import shipped_manifest
from cudashim.files import write_text
from cudashim.layout import CUDA_MAJORS, SOURCES

PAGE = SOURCES / "docs" / "libraries.md"


def library_table() -> str:
    rows = [["Name", *(f"CUDA {cuda}" for cuda in CUDA_MAJORS), "Absent", "Missing"]]
    rows.append(["---"] * len(rows[0]))
    for description in shipped().values():
        codes = map(str, (description.absent.code, description.absent.missing_code))
        rows.append(
            [f"`{description.name}`", *(_cell(description, cuda) for cuda in CUDA_MAJORS), *codes]
        )
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def update_library_table() -> None:
    table = re.compile(r"^\| Name \|.*\n(\|.*\n)*", re.MULTILINE)
    write_text(PAGE, table.sub(lambda _: library_table(), PAGE.read_text(), 1))


def _cell(description: Description, cuda: int) -> str:
    if cuda not in description.builds:
        return "none"
    manifest = shipped_manifest(description, cuda)
    release = "" if description.in_toolkit else f", {manifest.release}"
    return f"`{description.builds[cuda].soname}` ({len(manifest.functions)}{release})"
