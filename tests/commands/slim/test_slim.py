"""`cudashim slim`, the one command that deletes."""

import hashlib
import json
import os
import subprocess
import sys

import pytest

from cudashim.catalogue import shipped
from cudashim.commands.slim import report
from cudashim.commands.slim.slim import slim
from cudashim.environments.guards import locked
from cudashim.wheels.mark import command_in
from support import build, distribution, ecosystem
from support.device_code import without_section_headers
from support.ecosystem import CUBLAS, LIB, RUNTIME, assert_records_are_true, contents, large
from support.python import cudashim

pytestmark = build.native_only


def said_by_slim(folder, keep=(), is_dry_run=False):
    return report.as_text(slim(folder, shipped(), keep, is_dry_run, even_with_gpu=True), is_dry_run)


@pytest.fixture
def site(machine):
    for name in (RUNTIME, CUBLAS, "cuda-toolkit", "brain"):
        ecosystem.installed(ecosystem.wheel(name), machine.home / "tree/site-packages")
    return machine.home / "tree/site-packages"


def is_placeholder(path):
    return command_in(path) != "" and path.stat().st_size < ecosystem.BALLAST


@pytest.mark.parametrize(
    "install", ["pip install --no-compile", "uv pip install", "uv pip install --link-mode=symlink"]
)
def test_a_venv_is_slimmed_its_cache_is_not_and_the_printed_command_undoes_it(user, index, install):
    user.shell(f"{install} brain")
    cache = user.machine.home / "uv-cache"
    cached, real = contents(cache), contents(user.site / "nvidia")
    said = user.cudashim("slim", ".").stdout
    assert (user.answer(), contents(cache)) == (100, cached)
    assert f"{CUBLAS}: replaced libcublas.so.13, libcublasLt.so.13" in said
    assert ("stays on the disk" in said) == install.startswith("uv")
    assert (user.site / "nvidia/cu13/include/cuda_runtime.h").read_bytes() == b"header"
    assert_records_are_true(user.site)

    index.log.clear()
    user.shell(f"{install} ears && uv pip check")
    assert (user.answer(), index.sent("nvidia")) == (100, 0)
    user.deactivate()
    user.shell(f"cd / && {said.splitlines()[-1]}")
    assert contents(user.site / "nvidia") == real


def test_remove_undoes_it_and_keeps_a_file_that_the_user_has_added(user):
    user.shell("uv pip install brain")
    real = contents(user.site / "nvidia")
    user.shell("cudashim slim .venv")
    user.machine.put(user.site / LIB / "notes.txt", b"mine")
    assert "Removed 2 placeholders" in user.cudashim("placeholders", "--remove").stdout
    assert contents(user.site / "nvidia") == {"cu13/lib/notes.txt": b"mine"}
    user.shell("uv pip install brain")
    assert contents(user.site / "nvidia") == real | {"cu13/lib/notes.txt": b"mine"}


@pytest.mark.parametrize("installer", ["pip", "uv pip"])
@pytest.mark.parametrize("name", ["my\u3000libs", "it's\tmine"])
@pytest.mark.sample("it*-pip", "my*-uv pip")
def test_the_undo_after_an_install_with_target_runs_as_printed_and_only_there(
    user, installer, name
):
    folder = user.machine.home / name
    user.shell(f'{installer} install --target "$FOLDER" brain nvidia-cuda-nvcc', FOLDER=folder)
    real = contents(folder / "nvidia")
    said = user.cudashim("slim", folder).stdout
    assert is_placeholder(folder / LIB / "libcudart.so.13")
    user.shell(said.splitlines()[-1])
    assert contents(folder / "nvidia") == real
    assert contents(user.site) == {}


def test_the_undo_names_the_version_whose_files_are_there(machine, site):
    files = {f"{LIB}/libcudart.so.13": large("libcudart.so.13")}
    ecosystem.installed(
        distribution.make_wheel(machine.home, RUNTIME, files, version="13.0.1"), site
    )
    assert f" {RUNTIME}==13.0.1 " in said_by_slim(site).splitlines()[-1]


def test_in_a_source_tree_nothing_is_touched_and_all_is_listed(machine):
    machine.put("tree/build/libnccl.so.2.28.3", large("libnccl.so.2"))
    machine.put("tree/mocks/libcudart.so.13", ecosystem.runtime())
    machine.put("tree/libcudnn.so.9.1.0.bak", large("libcudnn.so.9"))
    distribution.unpack(ecosystem.wheel(CUBLAS), machine.home / "tree/unpacked")
    before = contents(machine.home / "tree")
    said = said_by_slim(machine.home / "tree")
    assert contents(machine.home / "tree") == before
    for text in ("libnccl.so.2.28.3", "in mocks", ".bak", "not installed", "cudashim repair"):
        assert text in said


@pytest.mark.parametrize("name", ["mine", RUNTIME])
def test_a_wheel_that_was_installed_from_a_file_is_left_alone(user, name):
    files = {f"{LIB}/libcudart.so.13": ecosystem.runtime()}
    wheel = distribution.make_wheel(user.machine.home, name, files, ecosystem.TAG)
    user.shell(f"uv pip install {wheel}")
    before = contents(user.site)
    assert "left libcudart.so.13 alone" in said_by_slim(user.site)
    assert contents(user.site) == before


def test_a_file_that_was_changed_after_its_installation_stays_with_its_package(machine, site):
    mine = machine.put(site / LIB / "libcublasLt.so.13", large("libcublasLt.so.13") + b"patched")
    before = mine.read_bytes()
    assert f"does not have the hash that {CUBLAS} recorded" in said_by_slim(site)
    assert mine.read_bytes() == before
    assert [each.name for each in mine.parent.iterdir() if is_placeholder(each)] == [
        "libcudart.so.13"
    ]


@pytest.mark.parametrize("pattern", ["uv-cache", "uv-cache/archive-v*", "uv-cache/*/*/nvidia"])
def test_a_cache_and_any_part_of_one_are_refused(user, pattern):
    user.shell("uv pip install brain")
    before = contents(user.machine.home / "uv-cache")
    done = user.cudashim("slim", next(user.machine.home.glob(pattern)), check=False)
    assert done.returncode == 1
    assert "uv-cache is a cache" in done.stderr
    assert contents(user.machine.home / "uv-cache") == before


@pytest.mark.parametrize(("first", "second"), [("", "site-packages"), ("site-packages", "")])
def test_a_second_slim_above_or_below_the_first_waits(site, first, second):
    command = [sys.executable, "-m", "cudashim", "slim", "--even-with-gpu", site.parent / second]
    env = {name: str(value) for name, value in build.PACKAGE.items()}
    with locked(site.parent / first):
        process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert process.stderr.readline().startswith(b"Waiting for the lock")
        assert not is_placeholder(site / LIB / "libcudart.so.13")
    assert b"Saved" in process.communicate()[0]


def test_beside_a_gpu_it_is_refused_unless_the_libraries_are_elsewhere_too(machine, site):
    def run(*options, **env):
        return machine.python("-m", "cudashim", "slim", site, *options, check=False, **env)

    machine.put("/dev/nvidiactl")
    before = contents(site)
    assert "--even-with-gpu" in run(LD_LIBRARY_PATH=site / LIB).stderr
    assert contents(site) == before
    machine.install("/usr/local/cuda/lib64", ecosystem.runtime())
    assert "replaced libcudart.so.13" in run("--keep", "cublas").stdout
    assert run().returncode == 1
    assert "replaced libcublas.so.13" in run("--even-with-gpu").stdout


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
    said = cudashim("slim", site, "--keep", "cublas", "--even-with-gpu").stdout
    assert "left libcublas.so.13 alone: --keep names it" in said
    assert "left libcublasLt.so.13 alone: it goes with libcublas.so.13" in said
    assert [file.name for file in (site / LIB).iterdir() if is_placeholder(file)] == [
        "libcudart.so.13"
    ]


def install_curand(site, library):
    files = {f"{LIB}/{library.name}": library}
    ecosystem.installed(distribution.make_wheel(site.parent, "nvidia-curand", files), site)


@pytest.mark.parametrize("has_sections", [True, False])
def test_a_library_stays_if_a_binary_imports_what_its_drop_in_lacks(machine, site, has_sections):
    newer = build.versioned("libcurand.so.10", "void curandOfNextYear(void) {}")
    source = "void curandOfNextYear(void);\nvoid f(void) { curandOfNextYear(); }"
    user = build.shared_library(source, "user.so", newer)
    machine.put(site / "user.so", user if has_sections else without_section_headers(user))
    install_curand(site, newer)
    assert "libcurand.so.10 alone: user.so imports curandOfNextYear" in said_by_slim(site)
    assert (site / LIB / newer.name).read_bytes() == newer.read_bytes()


def test_what_a_library_leaks_of_the_cpp_library_does_not_keep_it(machine, site):
    leaky = build.shared_library("void _ZSt9terminatev(void) {}\n", "libcurand.so.10")
    source = "void _ZSt9terminatev(void);\nvoid f(void) { _ZSt9terminatev(); }"
    machine.install(
        site, build.shared_library(source, "user.so", leaky, "-Wl,--no-as-needed", "-lstdc++")
    )
    install_curand(site, leaky)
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


def test_a_conda_prefix_loses_the_plugins_too_and_its_records_stay_true(machine):
    prefix, channel = machine.home / "prefix", "https://example.org/channel"
    paths = put_nvrtc(machine, prefix / "lib")
    url = "https://me:secret@example.org/t/token/channel/linux-64/cuda-nvrtc.conda"
    record = ecosystem.put_conda_package(prefix, "cuda-nvrtc", paths, url=url)
    link = machine.link(prefix / "lib/libnvrtc.so", "libnvrtc.so.13")
    of_link = ecosystem.put_conda_package(prefix, "cuda-nvrtc-dev", [link])
    cached = machine.put(prefix / "pkgs/cuda-nvrtc/lib/libnvrtc.so.13", large("libnvrtc.so.13"))
    machine.put(prefix / "pkgs/urls.txt")

    assert said_by_slim(prefix).endswith(
        f"conda install --force-reinstall --prefix {prefix} --channel={channel}"
        " cuda-nvrtc=13.0.88=h0_0 cuda-nvrtc-dev=13.0.88=h0_0"
    )
    names = ["lib/libnvrtc.so.13.88", "lib/libnvrtc.so.13", "lib/libnvrtc.so"]
    assert {f"lib/{name}" for name in os.listdir(prefix / "lib")} == set(names)
    data = link.read_bytes()
    true = {"sha256": hashlib.sha256(data).hexdigest(), "size_in_bytes": len(data)}
    for file, listed in ((record, names[:2]), (of_link, names[2:])):
        fields = json.loads(file.read_text())
        assert fields["paths_data"]["paths"] == [{"_path": name, **true} for name in listed]
        assert fields["files"] == listed
    assert is_placeholder(link)
    assert not is_placeholder(cached)
    done = cudashim("placeholders", "--remove", "--python", prefix, check=False)
    assert "reinstall them: conda install --force-reinstall" in done.stderr


def test_a_conda_package_of_another_maker_keeps_the_copy_that_it_bundles(machine):
    paths = put_nvrtc(machine, machine.home / "prefix/lib")
    ecosystem.put_conda_package(machine.home / "prefix", "cupy", paths)
    assert "alone: in lib, and owned by cupy" in said_by_slim(machine.home / "prefix")


def test_the_undo_in_pixis_environment_is_pixis(machine):
    prefix = machine.home / ".pixi/envs/gpu"
    ecosystem.put_conda_package(prefix, "cuda-nvrtc", put_nvrtc(machine, prefix / "lib"))
    fields = {"manifest_path": "/my/pixi.toml", "environment_name": "gpu"}
    machine.put(prefix / "conda-meta/pixi", json.dumps(fields).encode())
    undo = "pixi reinstall --frozen --manifest-path /my/pixi.toml -e gpu cuda-nvrtc"
    assert said_by_slim(prefix).endswith(undo)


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
    machine.put(info.parent / "status", b"Package: cuda-nvrtc\nSection: a\nVersion: 13.0.88-1\n")
    undo = said_by_slim(root).splitlines()[-1]
    assert undo.startswith(f"  chroot {root} apt-get install --reinstall ")
    assert undo.endswith(" cuda-nvrtc=13.0.88-1")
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
