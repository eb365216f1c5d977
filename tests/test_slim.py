"""`cudashim slim`, the one command that deletes."""

import hashlib
import json
import os
import sys
from pathlib import Path

import pytest

from cudashim import wheel_record
from cudashim.catalogue import shipped
from cudashim.placeholders.mark import command_in
from cudashim.slim import report
from cudashim.slim.command import slim
from support import build, distribution, ecosystem
from support.device_code import without_section_headers
from support.ecosystem import CUBLAS, LIB, RUNTIME, large
from support.python import cudashim

pytestmark = build.native_only


def said_by_slim(folder, keep=(), is_dry_run=False):
    return report.as_text(slim(folder, shipped(), keep, is_dry_run), is_dry_run)


def contents(folder):
    """What a reader finds: links are followed, and a dangling one is no file."""
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def assert_records_are_true(site):
    listed = set()
    for record in site.glob("*.dist-info/RECORD"):
        for name, digest, size in wheel_record.parse(record.read_bytes()):
            listed.add(name)
            assert not digest or [name, digest, size] == wheel_record.row_for(
                name, (site / name).read_bytes()
            )
    assert listed == contents(site).keys()


@pytest.fixture
def site(machine):
    for name in (RUNTIME, CUBLAS, "cuda-toolkit", "brain"):
        distribution.unpack(ecosystem.wheel(name), machine.home / "tree/site-packages")
    return machine.home / "tree/site-packages"


def is_placeholder(path):
    return command_in(path) != "" and path.stat().st_size < ecosystem.BALLAST


@pytest.mark.parametrize(
    "install", ["pip install --no-compile", "uv pip install", "uv pip install --link-mode=symlink"]
)
def test_a_venv_is_slimmed_its_cache_is_not_and_the_printed_command_undoes_it(user, index, install):
    user.shell(f"{install} brain")
    cache = user.machine.home / "uv-cache"
    cached = contents(cache)
    said = user.cudashim("slim", ".").stdout
    assert (user.answer(), contents(cache)) == (100, cached)
    assert f"{CUBLAS}: replaced libcublas.so.13, libcublasLt.so.13" in said
    assert ("stays on the disk" in said) == install.startswith("uv")
    assert (user.site / "nvidia/cu13/include/cuda_runtime.h").read_bytes() == b"header"
    assert_records_are_true(user.site)

    index.log.clear()
    user.shell(f"{install} ears && uv pip check")
    assert (user.answer(), index.sent("nvidia")) == (100, 0)
    distribution.environment(user.machine.home / ".venv", borrows_tools=True)  # For its `-m pip`.
    user.shell(said.splitlines()[-1])
    assert user.answer() == 7
    assert not list(user.site.glob("*+cudashim*"))


def test_a_dry_run_and_a_second_run_change_nothing(site):
    before = contents(site)
    assert "Would save 2." in said_by_slim(site, is_dry_run=True)
    assert contents(site) == before
    assert "Saved 2." in said_by_slim(site)
    after = contents(site)
    assert said_by_slim(site) == "Nothing to replace."
    assert contents(site) == after


def test_the_simulator_of_an_installed_cudashim_is_not_taken_for_nvidias(site):
    front = site / "cudashim/lib/cudashim/simulator/libcublas.so.13"
    front.parent.mkdir(parents=True)
    before = (site / LIB / front.name).read_bytes()
    front.write_bytes(before)
    said_by_slim(site)
    assert front.read_bytes() == before
    assert is_placeholder(site / LIB / front.name)


def test_killed_at_any_step_each_package_is_old_or_new_and_a_second_run_finishes(site):
    def of_packages(folder):
        files = {name: data for name, data in contents(folder).items() if "-switch" not in name}
        return [
            {name: data for name, data in files.items() if any(word in name for word in words)}
            for words in (["cublas"], ["cudart", "cuda_runtime"])
        ]

    old = of_packages(site)
    killing = [sys.executable, build.PROGRAMS / "killing.py", site]
    copies = build.run(*killing, env=build.PACKAGE).stdout.splitlines()
    said_by_slim(site)
    new, states = of_packages(site), set()
    for copy in map(Path, copies):
        now = of_packages(copy)
        assert all(now[index] in (old[index], new[index]) for index in (0, 1)), copy
        states.add((now[0] == new[0], now[1] == new[1]))
        said_by_slim(copy)
        assert contents(copy) == contents(site), copy
        assert len(list(copy.rglob("*"))) == len(list(site.rglob("*"))), copy
    assert len(states) == 3


@pytest.mark.parametrize("room", [0, 8, 200])
def test_a_full_disk_is_named_and_each_package_stays_whole(machine, site, room):
    machine.extra = ["--size", str(8 << 20), "--tmpfs", "/tmp/small"]
    script = f"""
        cp -a {site} /tmp/small/site && cd /tmp/small && head -c {room}K /dev/zero >room
        cat /dev/zero >filler 2>/dev/null; rm room
        {sys.executable} -B -m cudashim slim site; echo $?; cp -a site ~/after"""
    done = machine.run("sh", "-c", script, **build.PACKAGE)
    assert done.stdout == "1\n"
    assert "No space left on device" in done.stderr
    assert_records_are_true(machine.home / "after")


def test_the_driver_link_stubs_and_all_outside_the_folder_stay(machine, site):
    root = site.parent
    outside = machine.put("elsewhere/libcurand.so.10", large("libcurand.so.10"))
    machine.link(root / "lib/libcurand.so.10", outside)
    machine.link(root / "linked", outside.parent)
    machine.put(root / "lib/libcuda.so.1", large("libcuda.so.1"))
    machine.put(root / "lib/libnvidia-ml.so.1", large("libnvidia-ml.so.1"))
    machine.put(root / "lib/stubs/libcufft.so", large("libcufft.so.12"))
    machine.put(root / "lib/libcublas_of_mine.so", large("libcublas_of_mine.so"))
    os.link(site / LIB / "libcublas.so.13", machine.home / "elsewhere/libcublas.so.13")
    before = [contents(root / "lib"), contents(outside.parent)]
    said_by_slim(root)
    assert [contents(root / "lib"), contents(outside.parent)] == before
    assert is_placeholder(site / LIB / "libcublas.so.13")
    assert not is_placeholder(site / LIB / "libnvblas.so.13")


def test_keep_also_keeps_what_that_library_needs(site):
    said = cudashim("slim", site, "--keep", "cublas").stdout
    assert "left libcublas.so.13 alone: --keep names it" in said
    assert "left libcublasLt.so.13 alone: it goes with libcublas.so.13" in said
    assert [file.name for file in (site / LIB).iterdir() if is_placeholder(file)] == [
        "libcudart.so.13"
    ]


@pytest.mark.parametrize("has_sections", [True, False])
def test_a_library_stays_if_a_binary_imports_what_its_drop_in_lacks(machine, site, has_sections):
    newer = build.versioned("libcurand.so.10", "void curandOfNextYear(void) {}")
    source = "void curandOfNextYear(void);\nvoid f(void) { curandOfNextYear(); }"
    user = build.shared_library(source, "user.so", newer)
    machine.put(site / "user.so", user if has_sections else without_section_headers(user))
    machine.install(site / LIB, newer)
    assert "libcurand.so.10 alone: user.so imports curandOfNextYear" in said_by_slim(site)
    assert (site / LIB / newer.name).read_bytes() == newer.read_bytes()


def test_what_a_library_leaks_of_the_cpp_library_does_not_keep_it(machine, site):
    leaky = build.shared_library("void _ZSt9terminatev(void) {}\n", "libcurand.so.10")
    source = "void _ZSt9terminatev(void);\nvoid f(void) { _ZSt9terminatev(); }"
    machine.install(
        site, build.shared_library(source, "user.so", leaky, "-Wl,--no-as-needed", "-lstdc++")
    )
    machine.install(site / LIB, leaky)
    said_by_slim(site)
    assert is_placeholder(site / LIB / leaky.name)


def test_a_required_wheel_that_was_left_out_gets_a_placeholder(user):
    user.shell("uv pip install --no-deps brain cuda-toolkit")
    said = said_by_slim(user.site.parents[2])
    assert f"{RUNTIME}: added a placeholder for 13.0.96" in said
    assert user.answer() == 100
    user.shell("uv pip check")
    user.shell(said.splitlines()[-1])
    assert user.answer() == 7


def put_nvrtc(machine, folder):
    """As conda and Debian lay it out. Returns the paths."""
    paths = []
    for soname in ("libnvrtc.so.13", "libnvrtc-builtins.so.13.0"):
        paths.append(machine.put(folder / f"{soname}.88", large(soname)))
        paths.append(machine.link(folder / soname, f"{soname}.88"))
    return paths


def test_a_conda_prefix_loses_the_plugins_too_and_its_record_stays_true(machine):
    prefix = machine.home / "prefix"
    names = [f"lib/{path.name}" for path in put_nvrtc(machine, prefix / "lib")]
    paths = [{"_path": name, "sha256": "old", "size_in_bytes": 0} for name in names]
    fields = {"name": "cuda-nvrtc", "version": "13.0.88", "build": "h0_0", "files": names}
    record = prefix / "conda-meta/cuda-nvrtc-13.0.88-h0_0.json"
    machine.put(record, json.dumps(fields | {"paths_data": {"paths": paths}}).encode())
    cached = machine.put(prefix / "pkgs/cuda-nvrtc/lib/libnvrtc.so.13", large("libnvrtc.so.13"))
    machine.put(prefix / "pkgs/urls.txt")

    said = said_by_slim(prefix)
    assert said.endswith(
        f"conda install --force-reinstall --prefix {prefix} cuda-nvrtc=13.0.88=h0_0"
    )
    assert sorted(os.listdir(prefix / "lib")) == ["libnvrtc.so.13", "libnvrtc.so.13.88"]
    data, fields = (prefix / "lib/libnvrtc.so.13").read_bytes(), json.loads(record.read_text())
    true = {"sha256": hashlib.sha256(data).hexdigest(), "size_in_bytes": len(data)}
    assert fields["paths_data"]["paths"] == [{"_path": name, **true} for name in names[:2]]
    assert fields["files"] == names[:2]
    assert not is_placeholder(cached)


def test_in_an_images_tree_dpkg_still_verifies(machine):
    root = machine.home / "image"
    paths = put_nvrtc(machine, root / "usr/local/cuda-13.0/lib64")
    machine.link(root / "usr/local/cuda", "/usr/local/cuda-13.0")
    names = [str(path.relative_to(root)) for path in paths]
    info = root / "var/lib/dpkg/info"
    machine.put(info / "cuda-nvrtc.list", "".join(f"/{name}\n" for name in names).encode())
    machine.put(
        info / "cuda-nvrtc.md5sums", build.run("md5sum", *names[::2], cwd=root).stdout.encode()
    )
    assert said_by_slim(root).endswith("apt-get install --reinstall cuda-nvrtc")
    assert is_placeholder(paths[0])
    assert (info / "cuda-nvrtc.list").read_text().split() == [f"/{name}" for name in names[:2]]
    assert build.run("md5sum", "-c", info / "cuda-nvrtc.md5sums", cwd=root).stdout.count("OK") == 1


def test_a_part_of_an_environment_is_left_alone_as_its_records_lie_outside(site):
    before = contents(site)
    assert "which is outside the folder" in said_by_slim(site / "nvidia")
    assert contents(site) == before


@pytest.mark.parametrize(
    ("name", "message"), [("missing", "no such folder"), ("file", "not a folder")]
)
def test_what_is_no_folder_is_named(machine, name, message):
    machine.put("file")
    done = cudashim("slim", machine.home / name, check=False)
    assert (done.returncode, done.stderr) == (1, f"cudashim: {machine.home / name}: {message}\n")
