"""Which DLL answers."""

import struct

import pytest

from support import build, windows
from support.windows import DRIVER, RUNTIME, fake, probe
from support.wine import windows_path

TOOLKITS = "C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA"


def answer(pc, *words, program=None, **options):
    """The tag that answers and the step that found it. No other copy may have been loaded."""
    lines = pc.output(program or probe(), *words, "runtime", "step", **options)
    assert [line for line in lines if line.startswith("loaded ")] in ([], [f"loaded {lines[-2]}"])
    return int(lines[-2]), lines[-1]


def test_each_step_wins_over_all_later_ones(pc, form):
    program = pc.install_program("site-packages/app", probe(form))
    beside = "site-packages/app" if form != "dropin" else "unused"
    places = [
        ("pinned", "pin", "CUDASHIM_CUDART_PATH", "pin"),
        ("cudashim-path", "own", "CUDASHIM_PATH", "own"),
        ("wheel", "site-packages/nvidia/cu13/bin/x86_64", None, None),
        ("run-path", beside, None, None),
        ("run-path", "on-path", "WINEPATH", "on-path"),
        ("environment", "conda/Library/bin", "CONDA_PREFIX", "conda"),
        ("environment", "toolkit/bin/x64", "CUDA_PATH", "toolkit"),
        ("environment", "v13.10/bin/x64", "CUDA_PATH_V13_10", "v13.10"),
        ("environment", "v13.2/bin", "CUDA_PATH_V13_2", "v13.2"),
        ("standard", f"{TOOLKITS}/v13.10/bin/x64", None, None),
        ("standard", f"{TOOLKITS}/v13.2/bin/x64", None, None),
    ]
    files = [pc.install(place[1], fake(tag)) / RUNTIME for tag, place in enumerate(places, 1)]
    env = {variable: pc.home / root for _, _, variable, root in places if variable}
    for tag, (step, folder, variable, _) in enumerate(places, 1):
        if folder != "unused":
            assert answer(pc, program=program, **env) == (tag, step)
        files[tag - 1].unlink()
        env.pop(variable, None)
    assert answer(pc, program=program) == (100, "null")


@pytest.mark.parametrize("name", [RUNTIME, "CUDART64_13.DLL", "cudart64_13-1a2b3c4d5e6f.dll"])
def test_a_loaded_copy_wins_in_any_letter_case_and_under_delvewheels_name(pc, name):
    loaded = pc.put(f"elsewhere/{name}", fake(1))
    assert answer(pc, f"open={windows_path(loaded)}", CUDASHIM_PATH=fake(2).parent) == (1, "loaded")


def test_a_loaded_shim_is_not_taken_for_the_real_one(pc):
    drop_in = windows.shim_file("dropin", "cudart")
    renamed = pc.put(f"renamed/{RUNTIME}", windows.shim_file("private", "cudart"))
    build.run(windows.tool("strip"), renamed)
    folders = ";".join(windows_path(file.parent) for file in (drop_in, renamed, fake(2)))
    assert answer(pc, f"open={windows_path(drop_in)}", CUDASHIM_PATH=folders) == (
        2,
        "cudashim-path",
    )


def test_a_directory_that_the_program_added_goes_before_path(pc, form):
    added = pc.install("добавлено", fake(1))
    lines = pc.output(
        probe(form),
        f"dll-directory={windows_path(added)}",
        "runtime",
        "path",
        WINEPATH=fake(2).parent,
    )
    assert lines == ["loaded 1", "1", windows_path(added / RUNTIME)]


def test_no_dialog_can_open_while_a_dll_is_loaded(pc):
    source = """
        #include <windows.h>
        static int mode;
        __attribute__((constructor)) static void start(void) { mode = GetThreadErrorMode(); }
        int cudaDeviceSynchronize(void) { return mode == (SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX); }
    """
    assert answer(pc, CUDASHIM_PATH=windows.dll(source, RUNTIME).parent)[0] == 1


def test_a_bad_pin_is_final_and_says_so(pc):
    done = pc.run(probe(), "runtime", CUDASHIM_CUDART_PATH="C:\\nope", CUDASHIM_PATH=fake(1).parent)
    assert done.stdout == "100\n"
    assert "CUDASHIM_CUDART_PATH is C:\\nope, which has no usable copy" in done.stderr


@pytest.mark.parametrize(
    "typed",
    [
        "{0};",
        ";{0}",
        "C:\\windows;{0}",
        "{0}\\",
        '"{0}"',
        " {0}\r",
        "{1}",
        "{0}\\bin\\cudart64_13.dll",
    ],
)
def test_a_variable_is_read_as_people_type_it_and_never_means_the_current_directory(pc, typed):
    root = windows_path(pc.install("a b/bin", fake(1)).parent)
    pc.install(".", fake(2))
    assert answer(pc, CUDA_PATH=typed.format(root, root.replace("\\", "/"))) == (1, "environment")


def test_a_tilde_is_the_users_profile(pc):
    pc.install("cuda/bin", fake(1))
    assert answer(pc, f"set=USERPROFILE={windows_path(pc.home)}", CUDASHIM_PATH="~\\cuda")[0] == 1


def test_nothing_comes_from_the_current_directory(pc):
    neighbour = windows.dll("int neighbour(void) { return 9; }", "neighbour.dll")
    pc.install(".", fake(2), fake(2, DRIVER), neighbour)
    assert pc.output(probe(), "set=PATH=.;;Z:;..\\" + pc.home.name, "runtime", "driver") == [
        "100",
        "100",
    ]
    needy = pc.install("driver", fake(1, DRIVER, "-DNEIGHBOUR", neighbour))
    done = pc.run(probe(), "driver", CUDASHIM_PATH=needy)
    assert done.stdout == "100\n"
    assert "(cannot be loaded: " in done.stderr
    assert "[error 126] It needs neighbour.dll)" in done.stderr


@pytest.mark.parametrize("place", ["driver", "on-path", "added"])
def test_what_a_dll_imports_comes_from_its_folder_from_path_or_from_an_added_directory(pc, place):
    neighbour = windows.dll("int neighbour(void) { return 9; }", "neighbour.dll")
    needy = pc.install("driver", fake(1, DRIVER, "-DNEIGHBOUR", neighbour))
    pc.install(place, neighbour)
    added = f"dll-directory={windows_path(pc.home / 'added')}"
    lines = pc.output(probe(), added, "driver", CUDASHIM_PATH=needy, WINEPATH=pc.home / "on-path")
    assert lines == ["loaded 1", "9"]


@pytest.mark.parametrize(
    "folder",
    ["with spaces, and (more)", "Программы/程序 😀", "/".join(["long" * 20] * 5)],
    ids=["spaces", "scripts", "long"],
)
def test_any_path_works_and_is_reported_in_utf_8(pc, folder):
    found = pc.install(folder, fake(1))
    expected = ["loaded 1", "1", windows_path(found / RUNTIME)]
    assert pc.output(probe(), "runtime", "path", CUDASHIM_PATH=found) == expected
    assert pc.output(probe(), f"add={windows_path(found)}", "runtime", "path") == ["1", *expected]


def test_a_program_in_a_folder_of_any_name_finds_the_dll_beside_it(pc):
    program = pc.install_program("a;b $ORIGIN 程序", probe("static"))
    pc.install(program.parent, fake(1))
    assert answer(pc, program=program) == (1, "run-path")


def test_add_folder_also_takes_the_systems_code_page(pc):
    assert answer(pc, f"add-ansi={windows_path(pc.install('café', fake(1)))}")[0] == 1


def with_machine(dll, machine):
    data = bytearray(dll.read_bytes())
    struct.pack_into("<H", data, struct.unpack_from("<I", data, 0x3C)[0] + 4, machine)
    return bytes(data)


BROKEN = {
    "empty file": lambda: b"",
    "truncated file": lambda: fake(1).read_bytes()[:2000],
    "not a shared library": lambda: b"\x7fELF" + bytes(100),
    "for another CPU": lambda: with_machine(fake(1), 0x14C),
    "for another CUDA major: cudart64_12.dll": lambda: fake(1, "cudart64_12.dll"),
    "cannot be loaded": lambda: windows.dll("int DllMain(void) { return 0; }", RUNTIME),
}


@pytest.mark.parametrize("reason", BROKEN)
def test_a_broken_file_is_skipped_and_the_reason_kept(pc, reason):
    bad = pc.put(f"bad/{RUNTIME}", BROKEN[reason]())
    lines = pc.output(probe(), "runtime", "explain", WINEPATH=bad.parent, CUDA_PATH=fake(2).parent)
    assert lines[:2] == ["loaded 2", "2"]
    assert f"Skipped {windows_path(bad)} ({reason}" in lines[2]


def test_another_major_alone_is_named_and_not_loaded(pc):
    other = pc.install(f"{TOOLKITS}/v12.4/bin", fake(1, "cudart64_12.dll"))
    result, explanation = pc.output(probe(), "runtime", "explain")
    assert (result, other.name) == ("100", "bin")
    assert "CUDA\\v12.4\\bin\\cudart64_12.dll (for another CUDA major)" in explanation


def test_the_driver_comes_from_system32_unless_the_user_names_a_place(pc):
    program = pc.install_program("site-packages/app", probe())
    for folder in (
        program.parent,
        "elsewhere",
        f"{TOOLKITS}/v13.0/bin",
        "site-packages/nvidia/cu13/bin",
    ):
        pc.install(folder, fake(2, DRIVER))
    env = dict.fromkeys(["WINEPATH", "CUDA_PATH"], pc.home / "elsewhere")
    assert pc.output(program, "driver", **env) == ["100"]
    # NVIDIA's own file there was linked under another name.
    pc.put(f"C:/windows/system32/{DRIVER}", fake(1, "nvcuda_loader.dll"))
    lines = pc.output(program, "driver", "ask-driver", "step", "path", **env)
    assert lines == ["loaded 1", "1", "system", f"C:\\windows\\system32\\{DRIVER}"]
    for variable in ("CUDASHIM_PATH", "CUDASHIM_CUDA_PATH"):
        assert pc.output(program, "driver", **{variable: pc.home / "elsewhere"}) == [
            "loaded 2",
            "2",
        ]


def caller(form, name, function, cuda=13):
    source = (
        f'#include <stdio.h>\nint {function}();\nint main(void) {{ printf("%d", {function}(0)); }}'
    )
    return windows.compile_c(source, *windows.link(form, name, cuda=cuda))


def giving(value, function, name):
    return windows.dll(f"int {function}(void) {{ return {value}; }}", name)


@pytest.mark.parametrize(
    ("name", "function", "root", "ours", "others"),
    [
        ("curand", "curandDestroyGenerator", TOOLKITS, "v12.4/bin/curand64_10.dll", "v13.0/bin/x64/curand64_10.dll"),
        ("cudnn", "cudnnCreate", "C:/Program Files/NVIDIA/CUDNN/v9.1/bin", "12.9/cudnn64_9.dll", "13.0/cudnn64_9.dll"),
        ("cudss", "cudssCreate", "C:/Program Files/NVIDIA cuDSS/v0.7/bin", "12/cudss64_0.dll", "13/cudss64_0.dll"),
        (
            "cupti", "cuptiFinalize", TOOLKITS,
            "v12.4/extras/CUPTI/lib64/cupti64_2024.1.1.dll", "v13.0/extras/CUPTI/lib64/cupti64_2025.3.1.dll",
        ),
    ],
    ids=["curand", "cudnn", "cudss", "cupti"],
)  # fmt: skip
def test_installers_folders_are_found_with_our_major_first(pc, name, function, root, ours, others):
    for value, path in ((51, ours), (52, others)):
        pc.put(f"{root}/{path}", giving(value, function, path.rpartition("/")[2]))
    assert pc.output(caller("private", name, function, 12)) == ["51"]


def test_nvml_is_found_where_older_drivers_put_it(pc):
    folder = "C:/Program Files/NVIDIA Corporation/NVSMI"
    pc.install(folder, giving(51, "nvmlInit_v2", "nvml.dll"))
    assert pc.output(caller("private", "nvml", "nvmlInit_v2")) == ["51"]


def test_a_companion_comes_from_the_same_folder_whatever_is_on_path(pc, form):
    ours, other = (giving(value, "cublasLtCreate", "cublasLt64_13.dll") for value in (51, 52))
    source = "int cublasLtCreate(void); int cublasCreate_v2(void) { return cublasLtCreate(); }"
    folder = pc.install("cuda", ours, windows.dll(source, "cublas64_13.dll", ours))
    program = pc.install_program("app", caller(form, "cublas", "cublasCreate_v2"))
    pc.install("app", other)
    assert pc.output(program, CUDASHIM_PATH=folder, WINEPATH=other.parent) == ["51"]


def test_a_companion_comes_from_the_wheel_next_door(pc):
    linker = giving(51, "nvJitLinkVersion", "nvJitLink_120_0.dll")
    source = "int nvJitLinkVersion(void); int cusparseCreate(void) { return nvJitLinkVersion(); }"
    pc.install("site-packages/nvidia/nvjitlink/bin", linker)
    pc.install(
        "site-packages/nvidia/cusparse/bin", windows.dll(source, "cusparse64_12.dll", linker)
    )
    program = pc.install_program(
        "site-packages/app", caller("private", "cusparse", "cusparseCreate", 12)
    )
    other = giving(52, "nvJitLinkVersion", "nvJitLink_120_0.dll")
    assert pc.output(program, WINEPATH=other.parent) == ["51"]


@pytest.mark.parametrize(
    ("name", "function", "opened"),
    [
        ("nvrtc", "nvrtcVersion", "nvrtc-builtins64_131.dll"),
        ("cufft", "cufftCreate", "nvJitLink_130_0.dll"),
    ],
)
def test_what_a_dll_opens_by_name_is_the_one_beside_it(pc, name, function, opened):
    source = f"""
        #include <windows.h>
        int {function}(void) {{ return GetProcAddress(LoadLibraryA("{opened}"), "tag")(); }}
    """
    folder = pc.install(
        "cuda", windows.dll(source, windows.dll_name(name)), giving(51, "tag", opened)
    )
    decoy = pc.install(".", giving(52, "tag", opened))
    assert pc.output(caller("private", name, function), CUDASHIM_PATH=folder, WINEPATH=decoy) == [
        "51"
    ]


def test_cudnn_without_its_parts_gives_an_error(pc):
    source = 'const char* part = "cudnn_graph64_9.dll"; int cudnnCreate(void) { return 0; }'
    done = pc.run(
        caller("private", "cudnn", "cudnnCreate"),
        CUDASHIM_PATH=windows.dll(source, "cudnn64_9.dll").parent,
    )
    assert done.stdout == "1001"
    assert "(a part is missing: cudnn_graph64_9.dll)" in done.stderr
