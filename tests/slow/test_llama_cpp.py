"""conda-forge's CUDA build of llama.cpp, unchanged."""

import re
import sys

import pytest

from support import applications, build, nvidia


@pytest.fixture
def llama(machine):
    """Runs --version and generates text. Returns the text and what went to stderr."""
    prefix, _ = applications.llama_cpp()
    model = applications.write_tiny_model(machine.home / "tiny.gguf")

    def run(*before, **env):
        version = machine.run(*before, prefix / "bin/llama-cli", "--version", **env)
        assert "version: " in version.stderr
        options = ["-m", model, *"-p hello -n 24 --temp 0 -t 1 -no-cnv --no-display-prompt".split()]
        done = machine.run(*before, prefix / "bin/llama-completion", *options, **env)
        assert re.fullmatch("[a-z ]{24}\n*", done.stdout)
        return done.stdout, version.stderr

    return run


def real_libraries():
    return applications.llama_cpp()[1] / "lib"


def test_it_does_not_start_without_a_driver(machine):
    program = applications.llama_cpp()[0] / "bin/llama-cli"
    assert (
        "libcuda.so.1: cannot open"
        in machine.run(program, "--version", LD_LIBRARY_PATH=real_libraries(), check=False).stderr
    )


def test_it_generates_the_same_text_with_and_without_nvidias_libraries(machine, llama):
    expected, _ = llama(LD_LIBRARY_PATH=f"{real_libraries()}:{nvidia.driver().parent}")
    run = [sys.executable, "-m", "cudashim", "run", "--"]

    text, errors = llama(*run, **build.PACKAGE)
    assert text == expected
    assert "libcudart.so.13 not found" in errors

    real = f"{real_libraries()}:{nvidia.driver().parent}"
    text, errors = llama(*run, CUDASHIM_PATH=real, CUDASHIM_LOG="debug", **build.PACKAGE)
    assert text == expected
    assert f"libcudart.so.13 is {real_libraries().parent}" in errors
    assert f"libcuda.so.1 is {nvidia.driver().resolve()}" in errors
