"""cudashim generate, and the checked-in manifests."""

import shutil

import pytest

from cudashim.catalogue import Shim, shipped
from cudashim.catalogue.manifest import format_manifest, read_manifest
from cudashim.errors import UserError
from cudashim_codegen.fallbacks import plan_fallbacks
from cudashim_codegen.scan import scan
from cudashim_tools import refresh
from support import build, catalogue, elf, nvidia
from support.python import cudashim

pytestmark = [build.native_only, build.needs_no_build]


def headers(cuda=13):
    """The runtime's wheel alone: no crt/, no profiler header, no library."""
    return next(nvidia.fetch(nvidia.RUNTIMES[cuda]).glob("nvidia/*/include"))


def tree(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_cuptis_release_is_printed_as_doctor_prints_it(tmp_path):
    include = ["--include", nvidia.library("cupti").parents[1], "--include", nvidia.toolkit()]
    said = cudashim("generate", *include, "--only", "cupti", "-o", tmp_path / "shims").stdout
    assert said.startswith("cupti 13.0 Update 1: ")


def test_regenerating_from_the_pinned_packages_gives_the_checked_in_files():
    """`scripts/refresh --check` does so for all."""
    generations = [shipped().get(name, 13).generation for name in ("cudart", "cuda")]
    with nvidia.lock():
        manifests = refresh.fresh_manifests(generations[:1])
        fresh = {each.manifest_path: format_manifest(manifests[each]) for each in manifests}
        fresh |= refresh.fresh_facts(generations) | refresh.fresh_abis(generations, manifests)
    assert len(fresh) == 6
    for path, text in fresh.items():
        assert text == path.read_text(), path


@catalogue.sampled(
    [each for each in catalogue.SHIMS if not catalogue.shim(*each).generation.part_of],
)
def test_headers_alone_give_an_answer_for_every_function_of_every_library(name, cuda):
    source = nvidia.newest(name, cuda)
    include = nvidia.include_folders(source)
    manifest = scan(source.shim, include, None, source.release, source.release)
    fallbacks = plan_fallbacks(Shim(source.shim.generation, cuda, scanned=manifest))
    assert all(
        fallbacks.by_name[fallbacks.of_function[name]].library_missing
        for name, function in manifest.functions.items()
        if function.kind != "void"
    )


def test_first_releases_come_from_the_typedefs():
    functions = catalogue.manifest("cuda", 13).functions
    expected = {
        "cuInit": "2.0",
        "cuCtxCreate_v2": "3.2",
        "cuCtxCreate_v4": "12.5",
        "cuMemcpyHtoD_v2_ptds": "7.0",
    }
    assert {name: str(functions[name].since) for name in expected} == expected


@pytest.mark.parametrize("cuda", [11, 12, 13])
def test_a_wheels_headers_alone_cover_all_macro_modes(tmp_path, cuda):
    cudashim("generate", "--include", headers(cuda), "-o", tmp_path / "out")
    runtime = read_manifest(tmp_path / f"out/stubs/cudart/cuda{cuda}.manifest").functions
    driver = read_manifest(tmp_path / "out/stubs/cuda/all.manifest").functions
    assert set(elf.symbols(nvidia.runtime(cuda))) - set(runtime) <= {"cudaProfilerInitialize"}
    assert runtime.keys() <= catalogue.manifest("cudart", cuda).functions.keys()
    wanted = (
        "cuMemAlloc cuMemAlloc_v2 cuMemcpy_ptds cuStreamQuery_ptsz cuGLGetDevices_v2"
        " cuEGLStreamConsumerConnect cuVDPAUGetDevice cuProfilerStart"
    )
    assert set(wanted.split()) <= driver.keys()


@pytest.mark.parametrize(
    "layout",
    ["include", "targets/x86_64-linux/include", "lib/python3.12/site-packages/nvidia/cu13/include"],
)
@pytest.mark.sample("lib/*")
def test_the_same_headers_give_the_same_bytes_wherever_they_are(tmp_path, layout):
    shutil.copytree(headers(), tmp_path / "root" / layout)
    cudashim("generate", "--include", headers(), "-o", tmp_path / "a", env={"PYTHONHASHSEED": 1})
    cudashim(
        "generate", "--include", tmp_path / "root", "-o", tmp_path / "b", env={"PYTHONHASHSEED": 2}
    )
    assert tree(tmp_path / "a") == tree(tmp_path / "b")


def test_the_generated_project_builds_a_shim_with_the_undeclared_exports(machine):
    out = machine.home / "out dir"
    cudashim(
        "generate",
        "--include",
        nvidia.toolkit(),
        "--library-dir",
        nvidia.driver().parent,
        "--only",
        "CUDA",
        "cudart",
        "-o",
        out,
    )
    build.run("cmake", "-S", out, "-B", out / "build")
    build.run("cmake", "--build", out / "build", "-j2")
    build.run("cmake", "--install", out / "build", "--prefix", machine.home / "prefix")
    lib = machine.home / "prefix/lib/cudashim"
    assert "cuMemGetAttribute_v2" in elf.symbols(lib / "cuda13/dropin/libcuda.so.1")
    for form in build.FORMS:
        build.run(
            "cc",
            build.PROGRAMS / "probe.c",
            "-I",
            machine.home / "prefix/include",
            *build.link(form, "cudart", "cuda", lib=lib),
            "-o",
            machine.home / form,
        )
        assert machine.output(machine.home / form, "runtime", "driver", CUDA_HOME=nvidia.toolkit())[
            -2:
        ] == ["35", "100"]

    cudashim("generate", "--include", headers(), "--only", "cudart", "-o", out)
    assert [path.name for path in (out / "stubs").iterdir()] == ["cudart"]
    assert (out / "build/CMakeCache.txt").exists()


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


FAULTS = {
    "no such folder": lambda folder: shutil.rmtree(folder),
    "no CUDA headers in": lambda folder: [path.unlink() for path in folder.glob("cuda*.h")],
    "'driver_types.h' file not found": lambda folder: (folder / "driver_types.h").unlink(),
    "broken header: ": (
        lambda folder: (folder / "cuda.h").write_text((folder / "cuda.h").read_text()[:500_000])
    ),
    "has the headers of CUDA 10.0": lambda folder: edit(
        folder / "cuda_runtime_api.h", "13000", "10000"
    ),
    "no function of cuda is declared": lambda folder: [
        path.write_text("") for path in folder.glob("cuda[.A-Z]*")
    ],
    "cudaNew returns 'short', which has no failure value": lambda folder: edit(
        folder / "cuda_gl_interop.h",
        "#include <GL/gl.h>",
        "#include <GL/gl.h>\nshort cudaNew(void);",
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_headers_are_named_and_nothing_is_written(tmp_path, message):
    folder = shutil.copytree(headers(), tmp_path / "include")
    FAULTS[message](folder)
    done = cudashim("generate", "--include", folder, "-o", tmp_path / "new/out", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr
    assert {path.name for path in tmp_path.iterdir()} <= {"include"}


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--only", "cudar"], 1, "unknown library 'cudar'"),
        (["--cuda", "12"], 1, "--cuda is 12, but"),
        (["--cuda", "9"], 2, "invalid choice"),
        (["--library-dir", "/etc"], 1, "holds none of libcuda.so.1"),
    ],
)
def test_wrong_options_are_named(tmp_path, options, status, message):
    done = cudashim(
        "generate", "--include", headers(), *options, "-o", tmp_path / "out", check=False
    )
    assert (done.returncode, message in done.stderr) == (status, True)


def test_a_shim_is_not_taken_for_the_real_library(tmp_path):
    note = r'asm(".section .note.x, \"a\", %note; .long 9, 0, 1; .asciz \"cudashim\"; .balign 4");'
    shim = build.shared_library(note + "\n", "libcuda.so.1")
    options = ["--include", headers(), "--library-dir", shim.parent, "-o", tmp_path / "out"]
    assert "is a cudashim stub" in cudashim("generate", *options, check=False).stderr


def test_a_folder_with_other_files_is_not_written_over(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("mine")
    assert (
        "holds other files"
        in cudashim("generate", "--include", headers(), "-o", tmp_path, check=False).stderr
    )
    assert list(tree(tmp_path).values()) == [b"mine"]


@catalogue.every_shim
def test_a_manifest_reads_back_the_same_also_as_saved_on_windows(tmp_path, name, cuda):
    text = catalogue.shim(name, cuda).generation.manifest_path.read_text()
    (tmp_path / "m").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert format_manifest(read_manifest(tmp_path / "m")) == text


@pytest.mark.parametrize(
    "line",
    [
        "format 3",
        "release-for x 1.0",
        "function a;b 1.0 void void",
        "function f x void void",
        "error one X",
        "what",
    ],
)
def test_a_bad_line_of_a_manifest_is_named(tmp_path, line):
    (tmp_path / "m").write_text(f"format 1\n{line}\n")
    with pytest.raises(UserError, match="line 2"):
        read_manifest(tmp_path / "m")
