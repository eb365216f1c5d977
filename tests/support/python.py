"""Python environments on the test's machine."""

import json
import sys
import venv

from . import build

VERSION = f"python{sys.version_info.major}.{sys.version_info.minor}"


def make_venv(machine, name="venv", **options):
    """An empty virtual environment: its interpreter and its site-packages."""
    venv.create(machine.home / name, symlinks=True, **options)
    return (
        machine.home / name / "bin/python",
        machine.home / name / "lib" / VERSION / "site-packages",
    )


def evaluate(machine, code, **options):
    """The value of the last line of `code`, with cudashim imported."""
    *before, last = code.strip().splitlines()
    script = "\n".join(["import cudashim, ctypes, json", *before, f"print(json.dumps({last}))"])
    return json.loads(machine.python("-c", script, **options).stdout.splitlines()[-1])


def cudashim(*arguments, check=True, **options):
    """The command, outside any test machine."""
    env = build.PACKAGE | options.pop("env", {})
    return build.run(sys.executable, "-m", "cudashim", *arguments, check=check, env=env, **options)
