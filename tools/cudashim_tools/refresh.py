"""Rewrites the manifests in stubs/ from the packages that each library's sources.toml pins."""

import argparse
import dataclasses
import json
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from cudashim.catalogue.description import Description, shipped, shipped_named
from cudashim.catalogue.manifest import Manifest, format_manifest, merge
from cudashim.catalogue.release import Release
from cudashim.catalogue.targets import needed_by
from cudashim.catalogue.toml_table import Table
from cudashim.errors import UserError
from cudashim.files import write_text
from cudashim_codegen.exports import Exports, find_library_file, read_exports
from cudashim_codegen.scan import scan

from . import packages
from .library_table import update_library_table


@dataclass(frozen=True)
class Source:
    """One release of one library. A toolkit library's `release` is that of CUDA."""

    library: str
    cuda: int
    release: Release
    packages: tuple[str, ...]


def sources_of(description: Description) -> list[Source]:
    majors = Table.load(description.path.with_name("sources.toml")).table("cuda")
    sources = [
        Source(
            description.name, int(cuda), Release.parse(label), majors.table(cuda).items(label, str)
        )
        for cuda in majors.values
        for label in majors.table(cuda).values
    ]
    return sorted(sources, key=lambda source: (source.cuda, source.release))


def newest_source(description: Description, cuda: int) -> Source:
    return [source for source in sources_of(description) if source.cuda == cuda][-1]


def include_folders(source: Source) -> list[Path]:
    """Its own headers, then the newest of the runtime and of the libraries that it needs."""
    description = shipped_named(source.library)
    others = [*needed_by(description, source.cuda, shipped()), shipped_named("cudart")]
    names = [*source.packages, *(newest_source(other, source.cuda).packages[0] for other in others)]
    if source.library in ("cuda", "cudart"):
        names = list(source.packages)
    # The driver's package is large and has no headers.
    fetched = [packages.fetch(name, packages.HEADERS) for name in names if "compat" not in name]
    places = ("nvidia/*/include", "cusparselt/include", "include", "targets/*/include")
    return [folder for root in fetched for place in places for folder in sorted(root.glob(place))]


def exports_of(source: Source, machine: str = "") -> Exports | None:
    """The export table is cached. The library, often hundreds of MiB, is not kept for it."""
    soname = shipped_named(source.library).builds[source.cuda].soname
    for package in source.packages:
        folder = packages.folder_for(package, machine)
        cached = folder.with_name(f"{folder.name}.{soname}.json")
        if not cached.is_file():
            before = set(folder.rglob("*"))
            packages.fetch(package, [f"*/{soname}"], machine)
            path = find_library_file(
                soname, sorted({file.parent for file in folder.rglob("*.so*")})
            )
            write_text(cached, json.dumps(dataclasses.asdict(read_exports(path)) if path else None))
            if "compat" in package and not before:
                shutil.rmtree(folder)
            for file in set(folder.rglob("*.so*")) - before:
                file.unlink()
        if found := json.loads(cached.read_text()):
            return Exports(found["soname"], found["functions"], tuple(found["data"]))
    return None


def scan_source(source: Source) -> Manifest:
    description = shipped_named(source.library)
    exports = exports_of(source, "x86_64")
    include = include_folders(source)
    packaged = Release.parse(".".join(source.packages[0].partition("==")[2].split(".")[:2]))
    manifest = scan(
        description, source.cuda, include, exports, source.release, packaged, source.packages
    )
    if exports is None:
        return manifest
    # Headers also declare what only other systems' builds have.
    functions = {
        name: each for name, each in manifest.functions.items() if name in exports.functions
    }
    return dataclasses.replace(manifest, functions=functions)


def fresh_manifests(descriptions: Sequence[Description]) -> dict[Path, str]:
    sources = [source for description in descriptions for source in sources_of(description)]
    scans: dict[Source, Manifest] = {}
    for source in tqdm(sources, unit="release", disable=None):
        scans[source] = scan_source(source)
        tqdm.write(f"{source.packages[0]}: {len(scans[source].functions)} functions", sys.stderr)
    return {
        description.path.with_name(description.manifest_name(cuda)): format_manifest(
            _union(description, cuda, scans)
        )
        for description in descriptions
        for cuda in description.builds
    }


def _union(description: Description, cuda: int, scans: Mapping[Source, Manifest]) -> Manifest:
    """Over all releases with this SONAME: the loader cannot tell one major's from another's."""
    soname = description.builds[cuda].soname
    sharing = [s for s in sources_of(description) if description.builds[s.cuda].soname == soname]
    own_last = sorted(sharing, key=lambda source: source.cuda == cuda and not description.is_driver)
    return merge([scans[source] for source in own_last])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every library")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if one differs")
    arguments = parser.parse_args()
    try:
        fresh = fresh_manifests([shipped_named(name) for name in arguments.names or shipped()])
    except (UserError, OSError) as error:
        sys.exit(f"refresh: {error}")
    stale = [path for path, text in fresh.items() if not path.is_file() or path.read_text() != text]
    for path in stale:
        print(f"{'differs' if arguments.check else 'writing'}: {path}")
        if not arguments.check:
            write_text(path, fresh[path])
    if not arguments.check:
        update_library_table()
    sys.exit(1 if stale and arguments.check else 0)


if __name__ == "__main__":
    main()
