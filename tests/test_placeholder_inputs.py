"""Requirements files and lock files, as people and their tools save them."""

import pytest
from packaging.version import Version

from cudashim.catalogue import shipped
from cudashim.errors import UserError
from cudashim.placeholders.locks import read_lock
from cudashim.placeholders.requirements import Requirements
from cudashim.placeholders.wheels import files_of, placeholder_for
from support import build

pytestmark = build.native_only

REQUIREMENTS = """# Pinned by hand, é
--extra-index-url=https://example.org/simple  # ours

torch==2.9.1 ; sys_platform == "linux" \\
    --hash=sha256:00 \\
    --hash sha256:11
    # via us
-r "more/base file.txt"
pkg @ https://example.org/pkg.whl#sha256=22
"""
UV_LOCK = """
version = 1
[[package]]
name = "project"
version = "1"
source = { virtual = "." }
dependencies = [
  { name = "cuda-toolkit", extra = ["cudart"] },
  { name = "on-windows", marker = "os_name == 'nt'" },
  { name = "forked", version = "2", marker = "python_full_version >= '3.12'" },
  { name = "forked", version = "1", marker = "python_full_version < '3.12'" },
]
optional-dependencies = { gpu = [{ name = "optional" }] }
dev-dependencies = { dev = [{ name = "for-tests" }] }
[[package]]
name = "cuda-toolkit"
version = "13"
optional-dependencies = { cudart = [{ name = "runtime" }], cublas = [{ name = "cublas" }] }
"""
UV_LOCK += "".join(
    f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ registry = "r" }}\n'
    for name, version in [("forked", 2)]
    + [(name, 1) for name in "forked on-windows optional for-tests runtime cublas".split()]
)
PYLOCK = """
lock-version = "1.0"
packages = [
  { name = "Always_There", version = "1" },
  { name = "on-windows", version = "1", marker = "os_name == 'nt'" },
  { name = "optional", version = "1", marker = "'gpu' in extras" },
]
"""
POETRY_LOCK = """
package = [
  { name = "always-there", version = "1", groups = ["main"] },
  { name = "on-windows", version = "1", groups = ["main"], markers = { main = "os_name == 'nt'" } },
  { name = "optional", version = "1", markers = "extra == \\"gpu\\" and os_name == 'posix'" },
]
metadata = { content-hash = "0" }
"""


def read(path):
    requirements = Requirements()
    requirements.add_file(path)
    return requirements


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_requirements_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "more").mkdir()
    files = {
        "all.txt": REQUIREMENTS,
        "more/base file.txt": "-cpins.txt\n\tnumpy",
        "more/pins.txt": "numpy<2",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding, newline=newline)
    requirements = read(tmp_path / "all.txt")
    assert requirements.lines == [
        "--extra-index-url https://example.org/simple",
        'torch==2.9.1 ; sys_platform == "linux"',
        "numpy",
        "pkg @ https://example.org/pkg.whl#sha256=22",
    ]
    assert requirements.constraints == ["numpy<2"]
    assert [each.name for each in requirements.hashed] == ["torch"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"torch = 2.9", "line 3: 'torch = 2.9' is no requirement"),
        (b"pip install torch", "line 3: 'pip install torch' is no requirement"),
        (b"--index", "line 3: '--index' is no option"),
        (b"-r", "line 3: --requirement needs a value"),
        (b"-r missing.txt", "line 3: .*missing.txt: no such file"),
        (b"-r all.txt", "line 3: .*all.txt includes itself"),
        (b"-r 'open", "line 3: No closing quotation"),
        (b"t\xf6rch", "line 3 is not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(tmp_path, line, message):
    (tmp_path / "all.txt").write_bytes(b"numpy \\\n  >=1\n" + line)
    with pytest.raises(UserError, match=f"all.txt: {message}"):
        read(tmp_path / "all.txt")


def wanted(tmp_path, text, python="3.12.1", extras=()):
    (tmp_path / "lock").write_text(text, "utf-8-sig", newline="\r\n")
    pins = read_lock(tmp_path / "lock", python, extras).pins
    return {f"{pin.name} {pin.version}" for pin in pins if pin.is_wanted}


def test_of_a_uv_lock_only_what_the_project_leads_to_here_is_wanted(tmp_path):
    always = {"project 1", "cuda-toolkit 13", "runtime 1", "for-tests 1"}
    assert wanted(tmp_path, UV_LOCK) == always | {"forked 2"}
    assert wanted(tmp_path, UV_LOCK, "3.10.0", ["gpu"]) == always | {"forked 1", "optional 1"}
    options = read_lock(tmp_path / "lock", "3.12.1", ["gpu", "dev"]).uv_options
    assert options == ("--extra=gpu", "--group=dev", f"--project={tmp_path}")
    with pytest.raises(UserError, match="no extra or group called 'gpus'"):
        wanted(tmp_path, UV_LOCK, extras=["gpus"])


@pytest.mark.parametrize("text", [PYLOCK, POETRY_LOCK], ids=["pylock", "poetry"])
def test_the_markers_of_a_lock_file_are_honoured(tmp_path, text):
    assert wanted(tmp_path, text) == {"always-there 1"}
    assert wanted(tmp_path, text, extras=["gpu"]) == {"always-there 1", "optional 1"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<<<<<<< HEAD\n" + PYLOCK, "not valid TOML.*line 1"),
        ("[project]\nname = 'x'", "not a uv.lock, pylock.toml or poetry.lock"),
        (PYLOCK.replace('"1.0"', '"2.0"'), "reads version 1"),
        (PYLOCK.replace("os_name ==", "system is"), "marker"),
        (PYLOCK.replace('version = "1" ', 'version = "one" '), "version"),
    ],
)
def test_a_bad_lock_file_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=f"lock: .*{message}"):
        wanted(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "version", "library"),
    [
        ("nvidia-cublas-cu12", "12.8.4.1", "nvidia/cublas/lib/libcublasLt.so.12"),
        ("nvidia-cudnn-cu12", "8.9.2.26", "nvidia/cudnn/lib/libcudnn.so.8"),
        ("nvidia-cudnn-cu12", "9.10.2.21", "nvidia/cudnn/lib/libcudnn_ops.so.9"),
        ("nvidia-cusparselt-cu12", "0.6.2", "cusparselt/lib/libcusparseLt.so.0"),
        ("nvidia-cusparselt-cu12", "0.7.1", "nvidia/cusparselt/lib/libcusparseLt.so.0"),
    ],
)
def test_a_placeholder_has_the_libraries_of_its_release_at_their_paths(name, version, library):
    assert library in files_of(placeholder_for(name, Version(version), shipped()), [], "pip")


def test_a_release_of_an_unknown_generation_gets_no_placeholder():
    reason = placeholder_for("nvidia-cudnn-cu13", Version("10.0"), shipped())
    assert reason == "the libraries in this release of it have no shim"
