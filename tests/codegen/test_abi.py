"""The recorded ABIs, and the verdicts on each function from one CUDA major to the next."""

import dataclasses
import random
import re
import shutil

import pytest

from cudashim.catalogue import shapes, shipped
from cudashim.catalogue.changes import (
    changes_of,
    changes_path,
    format_changes,
    read_changes,
)
from cudashim.errors import UserError
from cudashim_codegen.bridge.abi import abi_path, format_abi, read_abi
from cudashim_codegen.bridge.compare import Comparison
from cudashim_codegen.bridge.derive import derive
from cudashim_codegen.bridge.review import AdapterRule, Review, accepted_for, review_of
from cudashim_codegen.bridge.scan import scan_abi
from cudashim_tools import abis, headers
from support import build, nvidia
from support.compiled_abi import compiled_facts, lost_facts

pytestmark = [build.native_only, build.needs_no_build]

COVERED = [shim for shim in shipped() if changes_of(shim)]
NO_REVIEW = Review({}, (), {}, {}, {})
RUNTIME = shipped().get("cudart", 12)


def folders_of(source):
    with nvidia.lock():
        return [*headers.include_folders(source), *headers.compiler_folders(source)]


def forwarded_by(shim):
    """The functions that reach the later major with no adapter, each with its name there."""
    changes = changes_of(shim)
    kinds = {name: change.kind for name, change in changes.functions.items()}
    names = (name for name in shim.manifest.functions if kinds.get(name, "renamed") == "renamed")
    return {name: changes.target_of(name) for name in names}


def check_with_compiler(shim, pairs, scratch):
    """Returns the functions that both releases of some pair declare."""
    forwarded, checked, facts = forwarded_by(shim), set(), {}
    for source in dict.fromkeys(each for pair in pairs for each in pair):
        names = forwarded if source.shim == shim else forwarded.values()
        facts[source] = compiled_facts(source.shim.generation, folders_of(source), names, scratch)
    for old, new in pairs:
        for name in (each for each in facts[old] if forwarded[each] in facts[new]):
            lost = lost_facts(facts[old][name], facts[new][forwarded[name]], accepted_for(shim))
            assert not lost, f"{name}, from {old.release} to {new.release}"
            checked.add(name)
    return checked


def test_the_libraries_that_programs_use_most_are_covered():
    wanted = (
        "cudart cublas cublasLt nvrtc nvJitLink cufft curand cusparse cusolver nvjpeg cudnn nccl"
    )
    assert set(wanted.split()) <= {shim.name for shim in COVERED}
    assert [shim for shim in shipped() if review_of(shim)] == COVERED


@pytest.mark.parametrize("shim", COVERED, ids=lambda shim: shim.name)
@pytest.mark.sample("cudart", "cublas", "cublasLt", "nvrtc", "nvJitLink")
def test_the_compiler_agrees_on_each_function_that_is_the_same(shim, tmp_path):
    checked = check_with_compiler(shim, abis.compared_releases(shim)[-1:], tmp_path)
    newest = read_abi(abi_path(shim.generation)).functions.keys() & forwarded_by(shim).keys()
    later = read_abi(abi_path(shipped().later(shim).generation)).functions
    if shim.generation is not shipped().later(shim).generation:  # Else the file is the later one's.
        assert checked == {name for name in newest if forwarded_by(shim)[name] in later}
    assert checked or not forwarded_by(shim)


@pytest.mark.exhaustive
@pytest.mark.parametrize("shim", COVERED, ids=lambda shim: shim.name)
def test_the_compiler_agrees_from_every_release_to_every_release(shim, tmp_path):
    checked = check_with_compiler(shim, abis.compared_releases(shim), tmp_path)
    assert checked == forwarded_by(shim).keys()


def _seeded_change(kind, seed, abi):
    """A header, a pattern in it, its replacement, and a function that the change concerns."""
    pick = random.Random(seed).choice
    if kind == "field":
        struct, function = pick(
            [("cudaMemcpy3DParms", "cudaMemcpy3D"), ("cudaPitchedPtr", "cudaMemset3D")]
        )
        member = pick(abi.types[struct].members).name
        pattern = rf"(?s)(struct __device_builtin__ {struct}\s*\{{.*?)(^[^\n]*\W{member};)"
        return "driver_types.h", pattern, r"\1 long long seeded; \2", function
    if kind == "enum":
        enum, function = pick(
            [("cudaMemcpyKind", "cudaMemcpy"), ("cudaLimit", "cudaDeviceSetLimit")]
        )
        name = pick(sorted(abi.types[enum].values))
        return "driver_types.h", rf"\b({name}\s*=\s*)\w+", r"\g<1>99", function
    function = pick(["cudaMemset", "cudaMalloc", "cudaHostAlloc", "cudaMemcpyPeer"])
    return "cuda_runtime_api.h", rf"(CUDARTAPI {function}\([^;]*?)size_t", r"\1int", function


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("kind", ["field", "enum", "parameter"])
@pytest.mark.sample("*-1")
def test_a_seeded_change_to_a_header_is_caught_by_both(kind, seed, tmp_path):
    source = nvidia.newest("cudart", 12)
    own, *others = nvidia.include_folders(source)
    changed = [shutil.copytree(own, tmp_path / "include"), *others]
    generation = RUNTIME.generation
    before = read_abi(abi_path(generation))
    header, pattern, replacement, function = _seeded_change(kind, seed, before)
    text, count = re.subn(pattern, replacement, (own / header).read_text(), flags=re.MULTILINE)
    assert count
    (changed[0] / header).write_text(text)

    comparison = Comparison(before, scan_abi(generation, changed, changed[:1], "seeded"))
    names = [function, "cudaFree"]
    changes = derive([comparison], names, names, NO_REVIEW, ["__*"])
    assert {name: each.kind for name, each in changes.functions.items()} == {function: "different"}
    old, new = (
        compiled_facts(generation, each, names, tmp_path) for each in ([own, *others], changed)
    )
    assert lost_facts(old[function], new[function])
    assert not lost_facts(old["cudaFree"], new["cudaFree"])


def changes_between(tmp_path, old, new, review=NO_REVIEW, accepted=()):
    scans = []
    for release, text in (("old", old), ("new", new)):
        (tmp_path / release).mkdir()
        (tmp_path / release / "nvrtc.h").write_text(text)
        folders = [tmp_path / release]
        scans.append(scan_abi(shipped().get("nvrtc", 12).generation, folders, folders, release))
    return derive([Comparison(*scans)], ["nvrtcF"], scans[1].functions, review, accepted)


TAKES_S = "int nvrtcF(struct s* p);"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("int nvrtcF(int a);", "int nvrtcF(unsigned a);", "nvrtcF.a is u32, not i32"),
        ("int nvrtcF(int a);", "long nvrtcF(int a);", "nvrtcF.result is i64, not i32"),
        ("int nvrtcF(int a);", "int nvrtcF(int a, ...);", "nvrtcF takes (a, rest), not (a)"),
        ("int nvrtcF(int a, int b);", "int nvrtcF(int b, int a);", "a and b change places"),
        ("int nvrtcF(int** a);", "int nvrtcF(int* a);", "nvrtcF.a is i32*, not i32**"),
        ("int nvrtcF(struct s* a);", "int nvrtcF(struct t* a);", "the opaque s becomes t"),
        ("int nvrtcF(void (*f)(int));", "int nvrtcF(void (*f)(long));", "is i64, not i32"),
        ("int nvrtcF(int a);", "int nvrtcG(int a);", "it is gone"),
        ("int nvrtcG(int a);", "int nvrtcF(int a);", "no header declares it"),
        ("struct s { int a, b; };" + TAKES_S, "struct s { int b, a; };" + TAKES_S, "at 4, not 0"),
        ("struct s { int reservedBytes; };" + TAKES_S, "struct s { int b; };" + TAKES_S, "is gone"),
        ("struct s { int a; };" + TAKES_S, "struct s { float a; };" + TAKES_S, "f32, not i32"),
        ("struct s { int a:2, b:2; };" + TAKES_S, "struct s { int a:3, b:2; };" + TAKES_S, "bits"),
        ("struct s { int a; long c; };" + TAKES_S, "struct s { int a, b; long c; };" + TAKES_S, "s.b is new"),
        (
            "struct s { struct s* next; struct t { int a; }* t; };" + TAKES_S,
            "struct s { struct s* next; struct t { int a, b; }* t; };" + TAKES_S,
            "t has 8 bytes, not 4",
        ),
        ("enum e { A, B }; int nvrtcF(enum e a);", "enum e { A }; int nvrtcF(enum e a);", "B is gone"),
    ],
)  # fmt: skip
def test_a_difference_is_found_and_named(tmp_path, old, new, reason):
    change = changes_between(tmp_path, old, new).functions["nvrtcF"]
    assert change.kind == "different"
    assert reason in change.reason


def test_a_difference_is_found_through_either_end_of_a_cycle(tmp_path):
    text = "struct t; struct s { struct t* t; %s a; }; struct t { struct s* s; };"
    text += "int nvrtcE(struct s* p); int nvrtcF(struct t* p);"
    changes_between(tmp_path, text % "int", text % "float")
    generation = shipped().get("nvrtc", 12).generation
    comparison = Comparison(*(scan_abi(generation, [tmp_path / n], [], n) for n in ("old", "new")))
    assert comparison.of_function("nvrtcE", "nvrtcE")
    assert comparison.of_function("nvrtcF", "nvrtcF")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("int nvrtcF(char* a);", "int nvrtcF(const char* renamed);"),
        ("enum e { A }; int nvrtcF(enum e a);", "enum f { A, B }; int nvrtcF(enum f a);"),
        ("struct s { int a, reserved[2]; };" + TAKES_S, "struct s { int a, b, reserved; };" + TAKES_S),
    ],
)  # fmt: skip
def test_what_a_minor_release_may_do_is_no_difference(tmp_path, old, new):
    assert changes_between(tmp_path, old, new).same == 1


@pytest.mark.parametrize("constant", ["#define FLAG %s\n", "enum flags { FLAG = %s };"])
def test_a_constant_that_no_signature_reaches_has_to_be_reviewed(tmp_path, constant):
    old, new = (constant % value + "int nvrtcF(unsigned flags);" for value in (1, 2))
    with pytest.raises(UserError, match="FLAG is 2, not 1"):
        changes_between(tmp_path, old, new)


@pytest.mark.parametrize(
    ("new", "complaint"),
    [
        ("struct s { int a; }; int nvrtcF(struct s* p, int n);", "p.b is gone, and no output"),
        ("struct s { int a; long b; }; int nvrtcF(struct s* p, int n);", "p.b is i64, not i32"),
        ("struct s { int a, b; }; int nvrtcF(struct s* p);", "nothing becomes of n"),
        ("struct s { int a, b; }; int nvrtcF(struct s* p, int n, int m);", "no argument .* for m"),
        ("struct s { int a, b; }; int nvrtcF(struct s* p, long n);", "n changes from i32 to i64"),
    ],
)
def test_an_adapter_that_leaves_something_unexplained_is_refused(tmp_path, new, complaint):
    review = dataclasses.replace(NO_REVIEW, adapters=(AdapterRule(("nvrtcF",), "why", {}, {}),))
    with pytest.raises(UserError, match=complaint):
        changes_between(
            tmp_path, "struct s { int a, b; }; int nvrtcF(struct s* p, int n);", new, review
        )


@pytest.mark.parametrize("shim", COVERED, ids=lambda shim: shim.name)
def test_the_files_read_back_and_the_review_names_only_what_exists(shim):
    assert format_changes(changes_of(shim)) == changes_path(shim).read_text()
    path = abi_path(shim.generation)
    assert format_abi(read_abi(path)) == path.read_text()
    review, functions = review_of(shim), shim.manifest.functions
    for pattern in (*review.different, *(p for rule in review.adapters for p in rule.functions)):
        assert any(shapes.matches(name, [pattern]) for name in functions), pattern
    for name, change in changes_of(shim).functions.items():
        assert change.reason
        assert (change.target in shipped().later(shim).manifest.functions) == (
            change.kind != "different"
        ), name


def test_a_function_that_the_changes_have_not_counted_is_not_taken_for_the_same(tmp_path):
    folder = shutil.copytree(RUNTIME.generation.path.parent, tmp_path / "cudart")
    with (folder / RUNTIME.generation.manifest_path.name).open("a") as manifest:
        manifest.write("function cudaNovel 12.9 integer cudaError_t\n")
    moved = dataclasses.replace(RUNTIME.generation, path=folder / "description.toml")
    with pytest.raises(UserError, match="does not match the manifest"):
        changes_of(dataclasses.replace(RUNTIME, generation=moved))


def test_a_damaged_file_of_changes_is_refused_by_line(tmp_path):
    (tmp_path / "x.changes").write_text("same 3\nsimilar enough\n  cudaFree\n")
    with pytest.raises(UserError, match="line 2: unknown kind of line 'similar'"):
        read_changes(tmp_path / "x.changes")
