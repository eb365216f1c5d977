"""The names that programs may rely on, read from a build.

To record a release: `.venv/bin/python -m support.interface PREFIX COMMAND... > FILE`, with tests/
on PYTHONPATH.
"""

import json
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from . import build, catalogue, elf

_COMMANDS = "config doctor generate inspect repair run toolkit".split()


def files(prefix):
    found = (path for top in ("lib", "include") for path in (prefix / top).rglob("*"))
    return sorted(str(path.relative_to(prefix)) for path in found if path.is_file())


def exports(prefix):
    """Each symbol, with the places that export it: FILE@VERSION, or an archive."""
    places = defaultdict(list)
    lib = prefix / "lib/cudashim"
    for file in sorted(path for path in lib.glob("cuda*/**/*.so.*") if not path.is_symlink()):
        for name, version in elf.versioned_symbols(file):
            places[name].append(f"{file.relative_to(lib)}@{version}")
    for file in sorted(lib.glob("cuda*/*.a")):
        for name in re.findall(r" WEAK +HIDDEN +\d+ (?!_Z)(\w+)\n", elf.readelf(file, "--syms")):
            places[name].append(str(file.relative_to(lib)))
    return places


def header_names(prefix):
    code = build.run("cc", "-E", "-dD", prefix / "include/cudashim.h").stdout
    return sorted(set(re.findall(r"\b(?:cudashim_\w+(?=\(void|\(const)|CUDASHIM_DECLARE)", code)))


def cmake_targets(prefix, cuda):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "CMakeLists.txt").write_text("""
            cmake_minimum_required(VERSION 3.21)
            project(user NONE)
            find_package(cudashim REQUIRED)
            get_directory_property(names IMPORTED_TARGETS)
            message("${names}")
        """)
        options = [f"-Dcudashim_DIR={prefix}/lib/cmake/cudashim", f"-DCUDASHIM_CUDA_MAJOR={cuda}"]
        said = build.run("cmake", "-S", folder, "-B", f"{folder}/build", *options).stderr
    return sorted(said.strip().split(";"))


def flags(cudashim):
    helps = {command: cudashim(command, "--help").stdout for command in _COMMANDS}
    return sorted(
        f"{command}:{flag}"
        for command, text in helps.items()
        for flag in set(re.findall(r"(?m)(?:^  |, )(--?[a-z][\w-]*)", text))
    )


def json_keys(cudashim, prefix):
    def keys(value, path):
        if isinstance(value, list):
            return {key for item in value for key in keys(item, path)}
        items = value.items() if isinstance(value, dict) else ()
        return {path}.union(*(keys(item, f"{path}.{key}") for key, item in items))

    lib = prefix / "lib/cudashim"
    module = build.shared_library("plugin.c", "_ext.so", *build.link("dropin", "cudart", lib=lib))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "libcuda.so.1").touch()  # Gives doctor a problem, and a file to pass over.
        others = ",".join({name for name, _ in catalogue.SHIMS} - {"cuda"})
        env = {"CUDASHIM_CUDA_PATH": folder, "CUDASHIM_DISABLE": others}
        doctor = cudashim("doctor", "--json", env=env)
    reports = {"doctor": doctor, "inspect": cudashim("inspect", "--json", module)}
    return sorted(
        key for name, done in reports.items() for key in keys(json.loads(done.stdout), name)
    )


def names(prefix, cudashim):
    """All but the exports."""
    return {
        "files": files(prefix),
        "cudashim.h": header_names(prefix),
        **{f"CMake targets for {cuda}": cmake_targets(prefix, cuda) for cuda in (11, 12, 13)},
        "flags": flags(cudashim),
        "JSON keys": json_keys(cudashim, prefix),
    }


def main(prefix, *command):
    def cudashim(*arguments, **options):
        return build.run(*command, *arguments, **options)

    groups = defaultdict(list)
    for symbol, places in sorted(exports(Path(prefix)).items()):
        groups[" ".join(places)].append(symbol)
    record = {
        "names": {kind: " ".join(each) for kind, each in names(Path(prefix), cudashim).items()},
        "exports": {places: " ".join(symbols) for places, symbols in groups.items()},
    }
    print(json.dumps(record, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
