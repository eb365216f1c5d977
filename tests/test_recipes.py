"""The recipes in the docs, the Dockerfile and the GitHub action, run as they are written."""

import re
import sys

import pytest
import yaml

from support import build, distribution

pytestmark = build.native_only

PAGE = build.ROOT / "docs/without-the-download.md"


@pytest.fixture
def project(user):
    """Afterwards `brain` has to be installed, over placeholders."""
    user.machine.put("requirements.txt", b"brain\n")
    yield user
    assert user.answer() == 100
    assert not list(user.site.glob("nvidia/*/include"))


def recipe(word):
    return next(
        each for each in re.findall(r"(?s)```sh\n(.*?)```", PAGE.read_text()) if word in each
    )


def dockerfiles_commands():
    """To run without Docker, and with the cudashim that is under test."""
    commands = re.findall(r"(?m)^RUN (.*)", (build.ROOT / "examples/docker/Dockerfile").read_text())
    assert commands[0] == "pip install ./cudashim-*.whl"
    return "\n".join(commands[1:])


def test_pip(project):
    project.shell(recipe("pip install"))


def test_uv(project):
    settings = b"[project]\nname='p'\nversion='1'\nrequires-python='>=3.10'\ndependencies=['brain']"
    project.machine.put("pyproject.toml", settings)
    project.machine.put("pytest.py", b"import brain")
    project.shell("uv lock\n" + recipe("uv run"))


def test_the_dockerfiles_commands(project):
    project.shell(dockerfiles_commands())


@pytest.mark.parametrize(
    "script", [recipe("pip install"), dockerfiles_commands()], ids=["pip", "Dockerfile"]
)
def test_requirements_without_nvidias_wheels_are_installed_too(user, script):
    user.machine.put("requirements.txt", b"pebble\n")
    user.shell(script)
    assert not list(user.machine.home.glob("wheels/*.whl"))
    assert (user.site / "pebble.py").exists()


def test_the_actions_second_step(project):
    """The first installs cudashim, which a slow test covers."""
    step = yaml.safe_load((build.ROOT / "action.yml").read_text())["runs"]["steps"][1]
    project.machine.link("cudashim/bin/cudashim", f"{sys.prefix}/bin/cudashim")
    project.env["PATH"] = f"{project.python.parent}:{project.env['PATH']}"
    project.env |= {
        "RUNNER_TEMP": project.machine.home,
        "REQUIREMENTS": "ears>=1\nrequirements.txt",
    }
    project.shell(f"set -o pipefail\n{step['run']}")
    assert (project.site / "ears.py").exists()


def test_env_selects_the_toolkit_and_leaves_it_as_it_is(machine):
    folder = machine.home / "it's $mine"
    machine.run(distribution.installed(), "toolkit", folder, "--form", "dropin")
    script = (
        'eval "$("$0" toolkit "$1" --env)"; command -v nvcc; printenv CUDA_HOME CUDA_PATH CUDACXX'
    )
    lines = machine.output("sh", "-c", script, distribution.installed(), folder)
    assert lines == [f"{folder}/bin/nvcc", str(folder), str(folder), f"{folder}/bin/nvcc"]
    assert (folder / "lib64/libcudart.so.13").exists()


def test_the_recipe_for_uv_stops_a_job_if_it_fails(user):
    done = user.shell(recipe("uv run").replace("uv run", "echo went on"), check=False)
    assert (done.returncode, "went on" in done.stdout) == (1, False)
