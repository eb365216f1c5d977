"""The `cudashim` command: a thin layer over functions that return data."""

import argparse
import io
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from . import __version__
from .errors import UserError
from .interrupts import ending_quietly
from .layout import CUDA_MAJORS, PREFIX, shim_folder
from .terminal import printable

# Each command imports what it needs when it runs, so that none pays for another's dependencies.
Command = Callable[[argparse.Namespace], None]


def _refuse_on_windows(arguments: argparse.Namespace, instead: str) -> None:
    if os.name == "nt":
        raise UserError(f"`{arguments.parser.prog}` is for ELF alone. On Windows, {instead}")


def _generate(arguments: argparse.Namespace) -> None:
    from cudashim_codegen.generate import generate

    if not arguments.include and not arguments.description:
        arguments.parser.error("give --include, --description or both")
    shims = generate(
        arguments.output,
        arguments.include,
        arguments.library_dir,
        [name for names in arguments.only for name in names.split(",") if name],
        arguments.description,
        arguments.cuda,
    )
    for shim in shims:
        manifest = shim.manifest
        print(f"{manifest.library} {manifest.release}: {len(manifest.functions)} functions")
    print(printable(f"Wrote a CMake project to {arguments.output}"))


def _doctor(arguments: argparse.Namespace) -> None:
    from .doctor import problems, report, survey

    machine, libraries = survey.survey(arguments.cuda, arguments.timeout)
    show = report.as_json if arguments.json else report.as_text
    found = problems.find_problems(machine, libraries)
    print(show(machine, libraries, found))
    if found and arguments.check:
        sys.exit(1)


def _run(arguments: argparse.Namespace) -> None:
    _refuse_on_windows(arguments, "put the folder of `cudashim config --dropin-dir` last on PATH")
    from .run import choice, drop_ins, stand_ins
    from .run import command as running

    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        arguments.parser.error("give a command after --")
    try:
        available = drop_ins.available(arguments.shims)
        left_out = {each for name in arguments.left_out for each in drop_ins.named(available, name)}
    except UserError as error:
        raise UserError(str(error), status=running.OWN_FAILURE) from error
    choices = choice.choose(command, available, arguments.cuda, arguments.all, left_out)
    running.run(command, choices, stand_ins.folders_for(command, choices))


def _inspect(arguments: argparse.Namespace) -> None:
    _refuse_on_windows(arguments, "`dumpbin /imports` shows what a binary needs")
    import dataclasses
    import json

    from .catalogue.folders import catalogue_with
    from .shipping import inspect

    report = inspect.inspect(arguments.file, catalogue_with(arguments.shims), arguments.cuda)
    print(
        json.dumps(dataclasses.asdict(report), indent=2)
        if arguments.json
        else inspect.as_text(report)
    )
    if arguments.max_cuda and (reason := inspect.why_too_new(report, arguments.max_cuda)):
        raise UserError(f"{arguments.file} {reason}")


def _repair(arguments: argparse.Namespace) -> None:
    _refuse_on_windows(arguments, "link against the shims when you build")
    from .catalogue.folders import catalogue_with
    from .shipping import repair, repair_report

    if not arguments.output and not arguments.dry_run:
        arguments.parser.error("the following arguments are required: -o/--output")
    catalogue = catalogue_with(arguments.shims)
    keep = {shim.name for name in arguments.keep for shim in catalogue.named(name)}
    keep |= {shim.name for shim in catalogue if shim.generation.part_of in keep}
    options = repair.Options(
        catalogue,
        arguments.cuda,
        arguments.extra,
        keep,
        arguments.dry_run,
        arguments.driver_drop_in,
    )
    output = arguments.output or arguments.file.resolve().parent
    print(repair_report.as_text(repair.repair(arguments.file, output, options)))


def _toolkit(arguments: argparse.Namespace) -> None:
    _refuse_on_windows(
        arguments, "link against the import libraries in `cudashim config --lib-dir`"
    )
    from .catalogue.folders import catalogue_with
    from .toolkit import folder

    options = folder.Options(
        catalogue_with(arguments.shims),
        arguments.nvcc,
        arguments.include,
        arguments.form,
        arguments.cuda,
        arguments.keep,
    )
    print(folder.as_text(folder.make_toolkit(arguments.folder, options)))


def _config(arguments: argparse.Namespace) -> None:
    cuda = arguments.cuda or max(CUDA_MAJORS)
    folders = {
        "cmake": PREFIX / "lib/cmake/cudashim",
        "pkg-config": PREFIX / "lib/pkgconfig",
        "include": PREFIX / "include",
        "lib": shim_folder(cuda),
        "dropin": shim_folder(cuda, "dropin"),
    }
    if not arguments.wanted:
        arguments.parser.error("name a folder, such as --cmake-dir")
    for name in arguments.wanted:
        if not folders[name].is_dir():
            raise UserError(f"this build of cudashim has no {folders[name]}")
        print(folders[name])


def _cuda_limit(text: str) -> object:
    """A major alone allows all its minors."""
    from .catalogue.release import Release

    try:
        release = Release.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return release if "." in text else Release(release.major, 99)


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _extra_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no name for an extra")
    return text


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cudashim", description="CUDA programs that start on every machine."
    )
    parser.add_argument("--version", action="version", version=f"cudashim {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, run: Command, summary: str, cuda: str = "") -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=run, parser=command)
        if cuda:
            command.add_argument(
                "--cuda", type=int, choices=CUDA_MAJORS, help=f"CUDA major; default: {cuda}"
            )
        return command

    def add_names(command: argparse.ArgumentParser, option: str, key: str, summary: str) -> None:
        command.add_argument(
            option,
            dest=key,
            type=_names,
            action="extend",
            default=[],
            metavar="NAME",
            help=f"{summary}; may be repeated, or a comma list",
        )

    def add_shims(command: argparse.ArgumentParser) -> None:
        command.add_argument(
            "--shims",
            type=Path,
            action="append",
            default=[],
            metavar="DIR",
            help="prefer the shims of a generated project or another build; may be repeated",
        )

    command = add("generate", _generate, "make shims from headers", "that of the headers")
    command.add_argument(
        "--include",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="headers, or a toolkit, conda prefix or site-packages; may be repeated",
    )
    command.add_argument(
        "--library-dir",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="the real libraries, for the exports that no header declares",
    )
    command.add_argument(
        "--only",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="default: every library whose headers are there",
    )
    command.add_argument(
        "--description",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a library of your own",
    )
    command.add_argument("-o", "--output", type=Path, required=True, metavar="OUT")

    command = add("doctor", _doctor, "show what each shim would load, and what is wrong", "all")
    command.add_argument("--check", action="store_true", help="exit with 1 if there is a problem")
    command.add_argument("--json", action="store_true")
    command.add_argument(
        "--timeout",
        type=float,
        default=15,
        metavar="SECONDS",
        help="how long a library may take to answer; default: 15",
    )

    command = add(
        "run",
        _run,
        "run a program with drop-ins for the libraries that it would miss",
        "by what it needs",
    )
    command.add_argument("--all", action="store_true", help="a drop-in for every library")
    add_names(command, "--except", "left_out", "no drop-in for this library")
    add_shims(command)
    command.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")

    shared = "by evidence, for each binary"
    command = add("inspect", _inspect, "show what a binary, folder or wheel needs of CUDA", shared)
    command.add_argument("file", type=Path, metavar="FILE")
    command.add_argument("--json", action="store_true")
    add_shims(command)
    command.add_argument(
        "--max-cuda", type=_cuda_limit, metavar="RELEASE", help="fail if it needs a newer CUDA"
    )

    command = add(
        "repair",
        _repair,
        "make a wheel, folder or binary ship shims in place of NVIDIA's libraries",
        shared,
    )
    command.add_argument("file", type=Path, metavar="FILE")
    command.add_argument("-o", "--output", type=Path, metavar="DIR")
    command.add_argument("--dry-run", action="store_true", help="report and check; write nothing")
    add_names(command, "--keep", "keep", "leave this library as it is")
    command.add_argument(
        "--driver-drop-in",
        action="store_true",
        help="also ship the driver's drop-in, for a binary that must be able to open it by name",
    )
    command.add_argument(
        "--extra", type=_extra_name, metavar="NAME", help="make NVIDIA's wheels this optional extra"
    )
    add_shims(command)

    command = add(
        "toolkit", _toolkit, "make a CUDA_HOME of your nvcc and headers, and shims", "nvcc's"
    )
    command.add_argument("folder", type=Path, metavar="DIR")
    command.add_argument(
        "--form",
        choices=("static", "private", "dropin"),
        default="static",
        help="what -lcudart and -lcublas link; default: static",
    )
    command.add_argument(
        "--nvcc",
        type=Path,
        metavar="FILE",
        help="default: NVIDIA's wheel, CUDACXX, PATH, CUDA_HOME",
    )
    command.add_argument(
        "--include", type=Path, action="append", default=[], metavar="DIR", help="more headers"
    )
    add_names(command, "--keep", "keep", "link NVIDIA's own library, such as cudart_static")
    add_shims(command)

    command = add("config", _config, "print folders for other build systems", "the newest")
    for name in ("cmake", "pkg-config", "include", "lib", "dropin"):
        command.add_argument(f"--{name}-dir", dest="wanted", action="append_const", const=name)
    return parser


def main() -> None:
    arguments = _parser().parse_args()
    if os.name == "nt" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A code page lacks most scripts.
    with ending_quietly():
        try:
            arguments.run(arguments)
            sys.stdout.flush()
        except BrokenPipeError:
            os._exit(1)
        except (UserError, OSError) as error:
            print(f"cudashim: {printable(str(error))}", file=sys.stderr)
            sys.exit(error.status if isinstance(error, UserError) else 1)
