"""What CMake runs: renders the checked-in manifests into the build tree."""

import argparse
import sys
from pathlib import Path

from cudashim.catalogue.description import shipped, shipped_named
from cudashim.catalogue.manifest import shipped_manifest
from cudashim.errors import UserError
from cudashim.layout import CUDA_MAJORS, SYSTEMS

from .render import Shim, render_catalogue, render_shims


def chosen_shims(libraries: list[str], majors: list[str]) -> list[Shim]:
    for major in majors:
        if major not in map(str, CUDA_MAJORS):
            raise UserError(f"unknown CUDA major {major!r}; there are {CUDA_MAJORS}")
    named = {name.lower(): shipped_named(name) for name in libraries} or shipped()
    shims = [
        Shim(description, shipped_manifest(description, cuda), cuda)
        for cuda in sorted(set(map(int, majors)) or CUDA_MAJORS)
        for description in named.values()
        if cuda in description.builds
    ]
    if not shims:
        raise UserError("none of these libraries exists for these CUDA majors")
    return shims


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--system", choices=SYSTEMS, required=True)
    parser.add_argument("--libraries", nargs="*", default=[])
    parser.add_argument("--majors", nargs="*", default=[])
    arguments = parser.parse_args()
    try:
        shims = chosen_shims(arguments.libraries, arguments.majors)
        render_shims(shims, arguments.system, arguments.output)
        render_catalogue(arguments.system, arguments.output)
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
