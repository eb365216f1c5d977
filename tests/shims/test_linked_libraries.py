"""A shim brings what the real library brings: a binary can reach cublasLt through cuBLAS."""

import shutil

import pytest
from packaging.version import Version

from cudashim.catalogue import shipped
from cudashim.elf.records import records_in
from cudashim.wheels import placeholders
from support import build, catalogue, distribution, ecosystem, elf, generated, nvidia
from support.projects import cmake, project
from support.python import cudashim
from support.repairing import answers, inspect, repair

pytestmark = build.native_only

FIND = f'find_package(cudashim REQUIRED PATHS "{build.BUILD}" NO_DEFAULT_PATH)'
ABSENT, REAL = ["1"], ["42"]  # What cublasLtCreate answers.
CUBLAS, CUSOLVER = "nvidia/cublas/lib", "nvidia/cusolver/lib"
KEEP_NEEDS = "-Wl,--no-as-needed"


def source(linked="cublasDestroy_v2", brought="cublasLtCreate"):
    """It imports from two libraries, and prints what the second answers."""
    return (
        f"#include <stdio.h>\nint {linked}(void*), {brought}(void*);\n"
        f"int other(void) {{ return {linked}(0); }}\n"
        f'int run(void) {{ return printf("%d\\n", {brought}(0)) < 0; }}\n'
    )


def lt():
    code = "int cublasLtCreate(void) { return 42; } int cublasLtOfTheFuture(void) { return 43; }"
    return build.versioned("libcublasLt.so.12", code, KEEP_NEEDS, "-lc")


def blas():
    code = "int cublasDestroy_v2(void) { return 0; }"
    return build.versioned("libcublas.so.12", code, KEEP_NEEDS, lt(), "-Wl,-rpath,$ORIGIN")


def solver(*links):
    code = "int cusolverDnDestroy(void) { return 0; }"
    run_path = "-Wl,-rpath,$ORIGIN:$ORIGIN/../../cublas/lib"
    return build.versioned("libcusolver.so.11", code, KEEP_NEEDS, *links, run_path)


def user(*flags, brought="cublasLtCreate"):
    return build.shared_library(source(brought=brought), "_ext.so", blas(), *flags)


def solvers_user(*flags, brought="cublasLtCreate"):
    """Two steps away from cublasLt."""
    code = source("cusolverDnDestroy", brought)
    return build.shared_library(code, "_ext.so", solver(blas()), *flags)


def install_real(machine, folder="real"):
    machine.install(folder, lt())
    return machine.install(folder, blas())


def assert_reaches_cublaslt(machine, module, **env):
    assert answers(machine, module, **env) == ABSENT
    assert answers(machine, module, CUDASHIM_PATH=install_real(machine), **env) == REAL


def patchelf(file, *options):
    build.run(build.tool("patchelf"), *options, file)


@pytest.mark.parametrize("name", nvidia.LIBRARIES)
def test_a_description_links_what_the_real_library_links(name):
    shim = catalogue.shim(name)
    with_shims = {each.soname for each in shipped() if not each.generation.is_driver}
    needs = with_shims.intersection(elf.dynamic(nvidia.library(name), "NEEDED"))
    assert {each.soname for each in shipped().linked_by(shim)} <= needs
    assert {each.soname for each in shipped().brought_by(shim)} >= needs


def test_every_shared_shim_loads_with_all_that_it_brings(machine):
    script = "import ctypes, sys; library = ctypes.CDLL(sys.argv[1]); [*map(library.__getitem__, sys.argv[2:])]"
    for shim in (each for each in shipped() if each.cuda == 12 and each.variant.links):
        names = [f"cudashim_{each.name}_api" for each in shipped().brought_by(shim)]
        for form in ("dropin", "private"):
            machine.python("-S", "-c", script, shim.file(form), *names)


# Linking


def test_a_library_that_links_only_cublas_reaches_cublaslt(machine, form):
    module = build.shared_library(source(), "_ext.so", *build.link(form, "cublas", cuda=12))
    assert_reaches_cublaslt(machine, module)


def test_a_library_that_links_only_cusolver_reaches_cublaslt(machine, form):
    links = build.link(form, "cusolver", cuda=12)
    module = build.shared_library(source("cusolverDnDestroy"), "_ext.so", *links)
    assert_reaches_cublaslt(machine, module)


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_a_brought_shim_searches_the_run_path_of_its_user(machine, form, tags):
    run_path = f"-Wl,{tags},-rpath,{install_real(machine)}"
    other = build.versioned("libcublasLt.so.12", "int cublasLtCreate(void) { return 7; }")
    machine.set_cache(machine.install("/opt/cached", other))
    links = build.link(form, "cublas", cuda=12)
    assert answers(machine, build.shared_library(source(), "_ext.so", *links, run_path)) == REAL


def test_a_link_takes_nothing_of_a_brought_library_that_it_does_not_use(form):
    code = "int cusparseDestroy(void*); int main(void) { return cusparseDestroy(0); }\n"
    program = build.compile_c(code, "-Wl,--fatal-warnings", *build.link(form, "cusparse"))
    assert not [need for need in elf.dynamic(program, "NEEDED") if "nvJitLink" in need]
    assert "nvJitLink" not in [record.name for record in records_in(program.read_bytes())]


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
@pytest.mark.parametrize("names", [("cublas", "cublasLt"), ("cublasLt", "cublas")])
def test_a_link_can_take_a_brought_library_from_two_archives(machine, linker, names):
    # As where a newer archive of cublasLt has a function that the member in cuBLAS's lacks.
    both = "-Wl,--undefined=cudashim_cublasLt_slots"
    links = [f"-fuse-ld={linker}", *build.link("static", *names, cuda=12), both]
    assert_reaches_cublaslt(machine, build.shared_library(source(), "_ext.so", *links))


def test_inspect_reads_a_brought_static_shim():
    module = build.shared_library(source(), "_ext.so", *build.link("static", "cublas", cuda=12))
    functions = {each["name"]: each["functions"] for each in inspect(module)["libraries"]}
    assert functions == {"cublas": ["cublasDestroy_v2"], "cublasLt": ["cublasLtCreate"]}


def test_a_drop_in_inherits_its_users_rpath(machine):
    machine.install("drop-in", catalogue.shim("cublas", 12).file("dropin"))
    machine.install("real", lt())
    module = user("-Wl,--disable-new-dtags,-rpath,$ORIGIN/drop-in:$ORIGIN/real")
    assert answers(machine, machine.put("_ext.so", module)) == REAL


def test_cudashim_bundle_installs_what_a_shim_brings(machine):
    machine.put("source/ext.c", source("cusolverDnDestroy").encode())
    body = f"""
        {FIND}
        add_library(ext SHARED ext.c)
        target_link_libraries(ext PRIVATE "{catalogue.shim("cusolver", 12).file("private")}")
        cudashim_bundle(ext)
        install(TARGETS ext)
    """
    folder = cmake(machine, project(machine, body), "-DCUDASHIM_CUDA_MAJOR=12")
    machine.run("cmake", "--install", folder, "--prefix", "prefix")
    shutil.rmtree(folder)
    shims = sorted(path.name.partition("-")[0] for path in machine.home.glob("prefix/lib/*-*"))
    names = ["cublas", "cublasLt", "cusolver", "cusparse", "nvJitLink"]
    assert shims == [f"libshim_{name}" for name in names]
    assert_reaches_cublaslt(machine, machine.home / "prefix/lib/libext.so")


def test_an_export_ships_what_a_shim_brings(machine):
    body = f"""
        {FIND}
        add_library(work INTERFACE)
        target_link_libraries(work INTERFACE cudashim::cusparse)
        cudashim_bundle(work)
        install(TARGETS work EXPORT workTargets)
        install(EXPORT workTargets DESTINATION lib/cmake/work)
    """
    folder = cmake(machine, project(machine, body))
    machine.run("cmake", "--install", folder, "--prefix", "prefix")
    assert answers(machine, next(machine.home.glob("prefix/**/libshim_cusparse.so.12"))) == []


def test_the_links_of_a_users_own_description_are_brought(machine):
    for name, links in (("upper", '["lower", "cublas"]'), ("lower", "[]")):
        for kind, start in (("h", ""), ("toml", f"links = {links}\n")):
            text = (generated.WIDGET / f"widget.{kind}").read_text().replace("widget", name)
            machine.put(f"own/{name}.{kind}", (start + text).encode())
    own = [f"--description={machine.home}/own/{name}.toml" for name in ("upper", "lower")]
    cudashim("generate", *own, "-o", machine.home / "out")
    lib = generated.build_project(machine.home / "out") / "build/lib/cudashim"
    code = source("upperCount", "lowerCount")
    # The project has no cuBLAS, so that link is left out.
    for file in ("libshim_upper.a", "libshim_upper.so.2", "dropin/libupper.so.2"):
        path = lib / "cuda13" / file
        module = build.shared_library(code, "_ext.so", path, f"-Wl,-rpath,{path.parent}")
        assert answers(machine, module) == ["7"]
    for options in ([], ["--except", "lower"]):
        module = build.shared_library(code, "_ext.so", lib / "cuda13/dropin/libupper.so.2")
        assert under_run(machine, module, options=["--shims", lib, *options]) == ["7"]
    repaired, _ = repair(module, machine.home / "repaired", "--shims", lib)
    assert answers(machine, repaired) == ["7"]


# toolkit


def toolkit(machine, *options):
    nvcc = nvidia.toolkit() / "bin/nvcc"
    machine.python("-m", "cudashim", "toolkit", "cuda", "--nvcc", nvcc, *options)
    return machine.home / "cuda/lib64"


@pytest.mark.sample("private", "static")
def test_a_toolkits_cublas_brings_cublaslt(machine, form):
    folder = toolkit(machine, "--form", form)
    module = build.shared_library(source(), "_ext.so", f"-L{folder}", "-lcublas")
    assert answers(machine, module, LD_LIBRARY_PATH=folder) == ABSENT
    main = "int cublasDestroy_v2(void*); int main(void) { return cublasDestroy_v2(0); }\n"
    build.compile_c(main, "-Wl,--fatal-warnings", f"-L{folder}/stubs", "-lcublas")
    assert {path for file in folder.glob("*.so.*") for path in elf.dynamic(file, "RPATH")} <= {
        "$ORIGIN"
    }


@pytest.mark.sample("dropin", "static")
def test_a_library_that_a_toolkit_keeps_goes_before_the_brought_shim(machine, form):
    real = build.versioned("libcublasLt.so.13", "int cublasLtCreate(void) { return 42; }")
    machine.install("/usr/local/lib", real)
    folder = toolkit(machine, "--form", form, "--keep", "cublasLt")
    module, code = machine.home / "_ext.so", machine.put("ext.c", source().encode())
    machine.run(
        "cc", "-shared", "-fPIC", code, f"-L{folder}", "-lcublas", "-lcublasLt", "-o", module
    )
    assert answers(machine, module, LD_LIBRARY_PATH=folder, CUDASHIM_DISABLE="1") == REAL


# run


def under_run(machine, *modules, options=(), **env):
    command = ["-m", "cudashim", "run", *options, "--", build.compile_c("host.c"), *modules]
    return machine.python(*command, **env).stdout.splitlines()


@pytest.mark.parametrize("options", [[], ["--all"], ["--cuda", "12"]], ids=" ".join)
def test_run_brings_cublaslt(machine, options):
    assert under_run(machine, user(), options=options) == ABSENT
    assert under_run(machine, user(), options=options, CUDASHIM_PATH=install_real(machine)) == REAL


@pytest.mark.parametrize("left_out", ["cublas", "cublasLt", "cublas,cublasLt,nvJitLink"])
def test_a_drop_in_loads_though_what_it_brings_is_left_out(machine, left_out):
    assert under_run(machine, solvers_user(), options=["--except", left_out]) == ABSENT


def test_what_is_left_out_is_not_offered_to_others(machine):
    with pytest.raises(AssertionError, match="cannot open shared object file"):
        under_run(machine, "libcublasLt.so.12", options=["--except", "cublasLt"])


def test_a_drop_in_brings_the_real_library_that_the_command_finds_later(machine):
    folder = install_real(machine)
    later = user(f"-Wl,--enable-new-dtags,-rpath,{folder}", brought="cublasLtOfTheFuture")
    assert under_run(machine, solvers_user(), later) == ["42", "43"]


def test_a_drop_in_brings_the_real_library_that_the_loader_finds(machine):
    machine.set_cache(install_real(machine))
    assert under_run(machine, solvers_user(brought="cublasLtOfTheFuture")) == ["43"]


def test_a_drop_in_loads_though_the_real_library_that_it_would_bring_does_not(machine):
    machine.set_cache(machine.install("half", blas()))
    assert under_run(machine, solvers_user(), options=["--except", "cublasLt"]) == ABSENT


def test_a_drop_in_in_a_temporary_folder_loads_nothing_from_above_it(machine):
    install_real(machine, "shared/cublas/lib")
    temporary = machine.put("shared/mine/file").parent
    options = ["--except", "cublas,cublasLt"]
    said = under_run(machine, solvers_user(), options=options, HOME="/usr/share", TMPDIR=temporary)
    assert said == ABSENT


# placeholders and slim


def install_placeholder(site, name, version):
    placeholder = placeholders.placeholder_for(name, Version(version), shipped())
    distribution.unpack(placeholders.write_wheel(placeholder, "pip", site.parent), site)


def put_module(machine, module, folder):
    """As a package's module, whose run path serves only its own needs."""
    file = machine.put("site/_ext.so", module)
    patchelf(file, "--set-rpath", f"$ORIGIN/{folder}")
    return file


@pytest.mark.parametrize("cublas", ["a placeholder", "real", "not installed"])
def test_a_placeholder_loads_whatever_the_other_wheel_is(machine, cublas):
    module = put_module(machine, solvers_user(), CUSOLVER)
    install_placeholder(module.parent, "nvidia-cusolver-cu12", "11.7.3.90")
    if cublas == "a placeholder":
        install_placeholder(module.parent, "nvidia-cublas-cu12", "12.8.4.1")
    elif cublas == "real":
        install_real(machine, module.parent / CUBLAS)
    expected = REAL if cublas == "real" else ABSENT
    assert answers(machine, module, CUDASHIM_DISABLE="1") == expected


def test_placeholders_that_share_a_folder_share_no_file():
    versions = {"nvidia-cusolver": "12.0.4.66", "nvidia-cusparse": "12.6.3.3"}
    first, second = (
        set(placeholders.placeholder_for(name, Version(version), shipped()).paths)
        for name, version in versions.items()
    )
    assert not first & second


def slim(machine, folder, **packages):
    """`packages` are first recorded as conda's, each with its one file."""
    for name, file in packages.items():
        ecosystem.put_conda_package(folder, name, [file])
    return machine.python("-m", "cudashim", "slim", folder).stdout


def test_slimmed_wheels_bring_cublaslt_also_once_its_wheel_is_gone(machine):
    site = machine.home / "site"
    contents = {
        "nvidia-cublas-cu12": {f"{CUBLAS}/{file.name}": file for file in (blas(), lt())},
        "nvidia-cusolver-cu12": {f"{CUSOLVER}/libcusolver.so.11": solver(blas())},
    }
    for name, files in contents.items():
        ecosystem.installed(distribution.make_wheel(machine.home / "in", name, files), site)
    slim(machine, site)
    ecosystem.assert_records_are_true(site)
    module = put_module(machine, solvers_user(), CUSOLVER)
    assert_reaches_cublaslt(machine, module)
    shutil.rmtree(site / CUBLAS)
    assert answers(machine, module) == ABSENT


def hashed_bundle(machine, module):
    """As auditwheel leaves it. Returns the module."""
    names = {"libcublas.so.12": "libcublas-0a1b2c3d.so.12", lt().name: "libcublasLt-4e5f6a7b.so.12"}
    files = [machine.put(f"site/libs/{names[each.name]}", each) for each in (blas(), lt())]
    for file in files:
        patchelf(file, "--set-soname", file.name)
    for file in (*files, put_module(machine, module, "libs")):
        for old, new in names.items():
            patchelf(file, "--replace-needed", old, new)
    assert answers(machine, file) == REAL
    return file


def test_slim_brings_a_library_that_stays_in_another_folder(machine):
    module = put_module(machine, user(brought="cublasLtOfTheFuture"), "first")
    library = machine.put("site/first/libcublas.so.12", blas())
    machine.install("site/second", lt())
    said = slim(machine, module.parent, libcublas=library)
    assert "replaced libcublas.so.12" in said
    assert "left libcublasLt.so.12 alone" in said
    assert answers(machine, module.parent.rename(machine.home / "moved") / "_ext.so") == ["43"]


@pytest.mark.parametrize("is_linked", [True, False])
def test_a_slimmed_library_loads_without_the_others(machine, is_linked):
    library = machine.put("tree/libcusolver.so.11", solver(*[blas()] * is_linked))
    assert "replaced" in slim(machine, library.parent, libcusolver=library)
    assert answers(machine, library) == []


def test_a_slimmed_library_that_is_in_no_wheel_loads_nothing_from_outside(machine):
    install_real(machine, "cublas/lib")
    module = put_module(machine, solvers_user(), "lib")
    library = machine.put("site/lib/libcusolver.so.11", solver(blas()))
    slim(machine, module.parent, libcusolver=library)
    assert answers(machine, module) == ABSENT


# repair and inspect


def test_inspect_counts_an_import_for_the_library_that_has_it():
    functions = {each["name"]: each["functions"] for each in inspect(solvers_user())["libraries"]}
    assert functions == {"cusolver": ["cusolverDnDestroy"], "cublasLt": ["cublasLtCreate"]}


def test_a_repaired_wheel_brings_cublaslt_and_stays_as_it_is(machine):
    wheel = distribution.make_wheel(machine.home / "in", "pkg", {"pkg/_ext.so": solvers_user()})
    repaired, said = repair(wheel, machine.home / "out", "--extra", "cuda", "--cuda", "12")
    assert "nvidia-cublas-cu12" in said
    site = distribution.unpack(repaired, machine.home / "site")
    assert_reaches_cublaslt(machine, site / "pkg/_ext.so")
    again, _ = repair(repaired, machine.home / "again", "--extra", "cuda")
    assert again.read_bytes() == repaired.read_bytes()


def test_a_repaired_binary_takes_the_brought_shims_along(machine):
    repaired, _ = repair(solvers_user(), machine.home / "out", "--cuda", "12")
    assert_reaches_cublaslt(machine, repair(repaired, machine.home / "again")[0])


def test_a_repaired_binary_finds_the_brought_library_on_its_old_run_path(machine):
    module = user(f"-Wl,--enable-new-dtags,-rpath,{install_real(machine)}")
    assert answers(machine, repair(module, machine.home / "out")[0]) == REAL


def test_a_shims_hash_covers_what_it_brings(machine):
    other = machine.home / "other"
    for name in ("cublas", "cublasLt"):
        machine.install(other / "cuda12", catalogue.shim(name, 12).file("private"))
    with (other / "cuda12/libshim_cublasLt.so.12").open("ab") as file:
        file.write(b"another build")
    first, _ = repair(user(), machine.home / "first")
    second, _ = repair(user(), machine.home / "second", "--shims", other)
    assert elf.dynamic(first, "NEEDED") != elf.dynamic(second, "NEEDED")


def test_repair_renames_a_symbol_version_of_a_library_that_is_not_linked(machine):
    module = machine.put("_ext.so", user(lt()))
    patchelf(module, "--remove-needed", lt().name)
    assert answers(machine, module, LD_LIBRARY_PATH=install_real(machine)) == REAL
    assert_reaches_cublaslt(machine, repair(module, machine.home / "out")[0])


def test_repair_refuses_an_import_that_the_brought_shim_lacks(machine):
    done = cudashim("repair", user(brought="cublasLtOfTheFuture"), "--dry-run", check=False)
    assert "libcublasLt.so.12 lacks; --keep cublas leaves" in done.stderr


def test_repair_refuses_a_shim_that_was_built_without_what_is_reached_through_it(machine):
    real = build.versioned("libcusparse.so.12", "int cusparseDestroy(void) { return 0; }")
    module = build.shared_library(source("cusparseDestroy", "nvJitLinkVersion"), "_ext.so", real)
    shim = machine.put(
        "alone/cuda13/libshim_cusparse.so.12", *build.link("private", "cusparse")[1:2]
    )
    patchelf(shim, "--remove-needed", "libshim_nvJitLink.so.13")
    done = cudashim(
        "repair", module, "--dry-run", "--cuda=13", "--shims", shim.parents[1], check=False
    )
    assert "reaches libnvJitLink.so.13 through libcusparse.so.12" in done.stderr


@pytest.mark.parametrize("opened", [[], ["libcublas-"], ["libcublas-", "libcublasLt-"]], ids=len)
def test_a_repaired_bundle_brings_cublaslt_whatever_is_opened_by_name(machine, opened):
    site = hashed_bundle(machine, user()).parent
    names = [file.name for file in site.glob("libs/*") if file.name.startswith(tuple(opened))]
    machine.put(site / "opener.py", repr(names).encode())
    repaired, _ = repair(site, machine.home / "out")
    shutil.rmtree(site)
    assert sorted(file.name for file in repaired.glob("libs/*")) == sorted(names)
    assert_reaches_cublaslt(machine, repaired / "_ext.so")
    assert "no binary needed a change" in repair(repaired, machine.home / "again")[1]
