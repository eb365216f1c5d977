"""The quick ways of `repair`: large libraries changed in place, and members copied as they are."""

import os
import random
import zipfile

import pytest

from cudashim.catalogue import shipped
from cudashim.errors import UserError
from cudashim.shipping import reading, rewriting
from cudashim.shipping.repair import Options, repair
from support import build, elf, nvidia
from support.distribution import make_wheel, unpack
from support.repairing import answers, module

pytestmark = build.native_only


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-Wl,-rpath,/own,--enable-new-dtags",
        "-Wl,-rpath,/own,--disable-new-dtags",
        "-fuse-ld=lld",
    ],
)
def test_a_large_library_reads_as_after_patchelf_and_survives_other_tools(
    machine, monkeypatch, flags
):
    library = module(nvidia.runtime(), *flags.split())
    usual = repair(library, machine.home / "usual", Options(shipped())).output
    monkeypatch.setattr(rewriting, "LARGE", 0)
    large = repair(library, machine.home / "large", Options(shipped())).output
    assert (large.read_bytes() == usual.read_bytes()) == ("lld" in flags)  # It leaves no room.
    for tag in ("NEEDED", "RPATH", "RUNPATH"):
        assert elf.dynamic(large, tag) == elf.dynamic(usual, tag)
    for tool in (["true"], [rewriting.find_patchelf(), "--set-soname", "a" * 99], ["strip"]):
        copy = machine.put(large.with_name("copy.so"), large)
        build.run(*tool, copy)
        assert answers(machine, copy) == ["100"], tool


@pytest.fixture
def wheel(tmp_path):
    """Each member is deflated, and two are of several chunks."""
    text = bytes(random.Random(0).choices(b"abc", k=1 << 16)) * 40
    files = {"pkg/_ext.so": module().read_bytes() + text, "pkg/data": text, "pkg/empty": b""}
    path = make_wheel(tmp_path / "in", "pkg", files)
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as new:
        for name, data in members.items():
            new.writestr(name, data)
    return path


def test_an_unchanged_member_is_not_packed_again_and_cores_do_not_matter(
    wheel, tmp_path, monkeypatch
):
    outputs = []
    monkeypatch.setattr(reading, "LARGE", 1 << 20)
    for cores in (1, 8):
        monkeypatch.setattr(os, "cpu_count", lambda count=cores: count)
        outputs.append(repair(wheel, tmp_path / str(cores), Options(shipped())).output)
    assert outputs[0].read_bytes() == outputs[1].read_bytes()
    unpack(outputs[0], tmp_path / "unpacked")
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(outputs[0]) as new:
        assert new.getinfo("pkg/data").compress_size == old.getinfo("pkg/data").compress_size


def test_damage_in_a_member_that_is_only_copied_is_still_found(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        info = archive.getinfo("pkg/data")
    data = bytearray(wheel.read_bytes())
    data[info.header_offset + info.compress_size - 100] ^= 1
    wheel.write_bytes(data)
    with pytest.raises(UserError, match="a damaged archive"):
        repair(wheel, tmp_path / "out", Options(shipped()))
