"""Every other library's answers on a machine without it."""

import re
import signal

import pytest

from support import absent, build, catalogue

CODES = {
    "cublas": 1, "cublasLt": 1, "cusparse": 1, "cusparseLt": 1, "cusolver": 1, "nccl": 1, "cudnn": 1001,
    "cufft": 5, "curand": 203, "nvml": 9, "nvrtc": 11, "nvJitLink": 6, "cupti": 999, "cufile": 5001,
    "cudss": 5, "cudss1": 5, "nvshmem": 7,
}  # fmt: skip
STATUS_TYPE = r".*(Status_t|Result|Result_t|Return_t|Error_t)"
QUERY = r"\w*(GetVersion(_v2)?|GetProperty)|nvrtcVersion|nvJitLinkVersion"
OTHERS = [(name, cuda) for name, cuda in catalogue.SHIMS if name not in ("cuda", "cudart")]


@pytest.mark.parametrize(("name", "cuda"), OTHERS)
def test_every_function_fails_with_the_librarys_code_or_answers_a_query(machine, name, cuda):
    functions = catalogue.manifest(name, cuda).functions
    answers, errors = absent.call_everything(machine, build.FORMS[cuda % 3], name, cuda)
    for function, answer in answers.items():
        kind, c_type = functions[function].kind, functions[function].type
        if kind == "unknown":
            assert answer == signal.SIGABRT
            assert f"cudashim: {function} cannot be forwarded" in errors
        elif c_type == "const char *":
            assert answer.word != 0
        elif re.fullmatch(QUERY, function) and "cufftDevice" not in function:
            assert (
                answer.word != 0 if c_type == "size_t" else (answer.code == 0 and answer.written)
            ), function
        elif function in ("cuptiGetResultString", "cuptiGetErrorMessage"):
            assert list(answer.written) == [1]
        elif re.fullmatch(STATUS_TYPE, c_type) or function == "nvshmemx_hostlib_init_attr":
            assert answer.code == CODES[name], function
        else:
            assert isinstance(answer, absent.Answer), function
    assert errors.count("Stopping") == sum(each.kind == "unknown" for each in functions.values())


def evaluate(machine, name, declarations, *expressions):
    lines = "".join(
        f'printf(_Generic({e}, const char*: "%s\\n", double: "%g\\n", default: "%d\\n"), {e});\n'
        for e in expressions
    )
    source = (
        f"#include <stdio.h>\n{declarations};\nint main(void) {{ int v = -1, w = -1; {lines} }}\n"
    )
    return machine.output(build.compile_c(source, "-w", *build.link("private", name)))


def release(name):
    return catalogue.manifest(name, 13).release


@pytest.mark.parametrize(
    ("name", "call", "scale"),
    [
        ("cudnn", "v = cudnnGetVersion()", (10000, 100, 1)), ("nccl", "ncclGetVersion(&v)", (10000, 100, 1)),
        ("cublas", "cublasGetVersion_v2(0, &v)", (10000, 100, 1)), ("cufft", "cufftGetVersion(&v)", (1000, 100, 1)),
        ("cusparse", "cusparseGetProperty(1, &v)", (0, 1, 0)), ("cusolver", "cusolverGetProperty(0, &v)", (1, 0, 0)),
        ("nvrtc", "nvrtcVersion(&w, &v)", (0, 1, 0)), ("cufile", "cuFileGetVersion(&v)", (1000, 10, 0)),
    ],
)  # fmt: skip
def test_version_queries_give_the_manifests_release(machine, name, call, scale):
    function = re.search(r"(\w+)\(", call)[1]
    expected = (
        release(name).major * scale[0]
        + release(name).minor * scale[1]
        + release(name).patch * scale[2]
    )
    assert evaluate(machine, name, f"int {function}()", f"({call}, v)") == [str(expected)]


def test_names_come_from_the_enum_and_our_code_explains(machine):
    declarations = "const char *cublasGetStatusName(), *cublasGetStatusString()"
    name, other, ours = evaluate(
        machine,
        "cublas",
        declarations,
        "cublasGetStatusName(1)",
        "cublasGetStatusString(13)",
        "cublasGetStatusString(1)",
    )
    assert (name, other) == ("CUBLAS_STATUS_NOT_INITIALIZED", "CUBLAS_STATUS_EXECUTION_FAILED")
    assert "libcublas.so.13 not found" in ours
    assert "pip install nvidia-cublas)" in ours


def test_results_that_are_no_status_do_not_look_like_success(machine):
    blas = (
        "double cublasDdot(); struct Z { double x, y; } cublasZdotu(); struct C { float x, y; }"
        " cublasCdotu()"
    )
    assert (
        evaluate(
            machine, "cublas", blas, "cublasDdot()", "cublasZdotu().y", "(double)cublasCdotu().y"
        )
        == ["nan"] * 3
    )
    file = "struct S { int err, cu; } cuFileDriverOpen(); long cuFileRead()"
    assert evaluate(machine, "cufile", file, "cuFileDriverOpen().err", "cuFileRead() == -1L") == [
        "5001",
        "1",
    ]
    shared = "void* nvshmem_malloc(); int nvshmemx_init_status(), nvshmem_n_pes()"
    assert evaluate(
        machine,
        "nvshmem",
        shared,
        "nvshmem_malloc() == 0",
        "nvshmemx_init_status()",
        "nvshmem_n_pes()",
    ) == ["1", "0", "-1"]


@pytest.mark.parametrize(
    ("name", "function", "code"),
    [
        ("cublas", "cublasSetSmCountTarget", 15),
        ("cufile", "cuFileDriverOpen", 5008),
        ("nvml", "nvmlInit_v2", 13),
    ],
)
def test_a_function_that_the_real_library_lacks_gives_its_not_supported_code(
    machine, name, function, code
):
    mock = build.shared_library("int other;\n", catalogue.soname(name, 13))
    source = (
        f'#include <stdio.h>\nint {function}();\nint main(void) {{ printf("%d", {function}()); }}\n'
    )
    done = machine.run(
        build.compile_c(source, *build.link("private", name)), CUDASHIM_PATH=mock.parent
    )
    assert (done.stdout, f"{function} is not in {mock}" in done.stderr) == (str(code), True)


def test_the_table_in_the_docs_is_that_of_the_manifests():
    from cudashim_tools.library_table import library_table

    assert library_table() in (build.ROOT / "docs/libraries.md").read_text()
