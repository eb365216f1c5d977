"""The table in docs/libraries.md, made from the manifests."""

import re

from cudashim.catalogue import Shim, shipped
from cudashim.files import write_text
from cudashim.layout import CUDA_MAJORS, SOURCES

PAGE = SOURCES / "docs" / "libraries.md"


def library_table() -> str:
    rows = [["Name", *(f"CUDA {cuda}" for cuda in CUDA_MAJORS), "Absent", "Missing"]]
    rows.append(["---"] * len(rows[0]))
    for name in dict.fromkeys(shim.name for shim in shipped()):
        shims = {shim.cuda: shim for shim in shipped() if shim.name == name}
        cells = (_cell(shims[cuda]) if cuda in shims else "none" for cuda in CUDA_MAJORS)
        absent = shims[max(shims)].generation.absent
        rows.append([f"`{name}`", *cells, str(absent.code), str(absent.missing_code)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def update_library_table() -> None:
    table = re.compile(r"^\| Name \|.*\n(\|.*\n)*", re.MULTILINE)
    write_text(PAGE, table.sub(lambda _: library_table(), PAGE.read_text(), 1))


def _cell(shim: Shim) -> str:
    release = "" if shim.generation.in_toolkit else f", {shim.manifest.release}"
    return f"`{shim.soname}` ({len(shim.manifest.functions)}{release})"
