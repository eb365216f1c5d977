"""What users wrote and made with the last release goes on working."""

import json

import pytest

from support import build, interface, released
from support.python import cudashim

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
