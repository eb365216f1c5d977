"""What users wrote and made with the last release goes on working."""

import json
import re
import tempfile
from pathlib import Path

import pytest

from cudashim.catalogue import Catalogue, read_stubs
from cudashim.records import records_in
from cudashim_codegen.generate import write_project
from cudashim_codegen.render import render_shims
from support import absent, build, generated, interface, released
from support.distribution import make_wheel, unpack
from support.python import cudashim
from support.repairing import answers, inspect, module, repair

pytestmark = build.native_only


@pytest.fixture(scope="module")
def recorded():
    return json.loads(released.INTERFACE.read_text())


def test_every_file_name_target_flag_and_json_key_is_still_there(recorded):
    now = interface.names(build.BUILD, cudashim)
    lost = {kind: set(names.split()) - set(now[kind]) for kind, names in recorded["names"].items()}
    assert lost == {kind: set() for kind in now}


def test_every_symbol_is_still_exported_with_its_version(recorded):
    now = interface.exports(build.BUILD)
    for places, symbols in recorded["exports"].items():
        for symbol in symbols.split():
            assert set(places.split()) <= set(now[symbol]), symbol


@pytest.mark.parametrize("released_first", [True, False])
def test_static_shims_of_two_versions_work_in_one_link(machine, released_first):
    old = build.link("static", "cuda", lib=released.prefix() / "lib/cudashim")
    new = build.link("static", "cudart")
    program = build.compile_c("probe.c", *(old + new if released_first else new + old))
    assert machine.output(program, "runtime", "driver") == ["100", "100"]
    real = {"CUDASHIM_CUDART_PATH": build.fake(1), "CUDASHIM_CUDA_PATH": build.fake_driver(2)}
    assert machine.output(program, "runtime", "driver", **real) == [
        "loaded 1",
        "1",
        "loaded 2",
        "2",
    ]


def test_descriptions_and_manifests_of_format_1_give_the_same_shims(recorded):
    old = Catalogue(read_stubs(released.source() / "stubs"))
    maps = {"dropin": "dropin.map", "private": "private.map"}
    with tempfile.TemporaryDirectory() as folder:
        render_shims(list(old), "linux", Path(folder))
        exported = {
            (str(shim.file(form).relative_to(build.LIB)), symbol)
            for shim in old
            for form, name in maps.items()
            for symbol in re.findall(
                r'"(\w+)";', Path(folder, f"cuda{shim.cuda}", shim.name, name).read_text()
            )
        }
    assert exported == {
        (place.partition("@")[0], symbol)
        for places, symbols in recorded["exports"].items()
        for place in places.split()
        for symbol in symbols.split()
        if "@" in place
    }


def test_a_shim_made_from_a_description_of_format_1_answers_as_the_released_one(machine):
    stubs = released.source() / "stubs/cusparse"
    shims = [
        shim for shim in read_stubs(stubs.parent) if (shim.name, shim.cuda) == ("cusparse", 13)
    ]
    project = machine.home / "project"
    write_project(shims, project)
    libs = [
        generated.build_project(project) / "build/lib/cudashim",
        released.prefix() / "lib/cudashim",
    ]
    functions = shims[0].manifest.functions
    numbers = [name for name, each in functions.items() if each.kind == "integer"]
    source = (
        absent.caller(numbers)
        + f"int main(void) {{ for (int i = 0; i < {len(numbers)}; ++i) call(i); }}"
    )
    new, old = (
        machine.output(build.compile_c(source, "-w", *build.link("dropin", "cusparse", lib=lib)))
        for lib in libs
    )
    assert new == old
    assert len(new) > 400


def test_a_wheel_that_it_repaired_is_inspected_and_repaired_again(machine):
    wheel = make_wheel(machine.home / "in", "pkg", {"pkg/_ext.so": module()})
    released.cudashim("repair", wheel, "-o", machine.home / "old")
    (old,) = (machine.home / "old").iterdir()
    (library,) = inspect(old)["libraries"]
    assert (library["name"], library["cuda"], library["functions"]) == (
        "cudart",
        13,
        ["cudaDeviceSynchronize"],
    )
    again, said = repair(old, machine.home / "again")
    assert (again.read_bytes(), "no binary needed a change" in said) == (old.read_bytes(), True)
    assert answers(machine, unpack(again, machine.home / "site") / "pkg/_ext.so") == ["100"]


def test_repair_ships_the_shims_of_its_builds(machine):
    repaired, _ = repair(
        module(), machine.home / "out", "--shims", released.prefix() / "lib/cudashim"
    )
    (shim,) = repaired.parent.glob("libshim_*")
    assert (records_in(shim.read_bytes()), answers(machine, repaired)) == ([], ["100"])
