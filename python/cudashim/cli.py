"""The `cudashim` command: how it starts, and how it ends."""

import io
import os
import sys

from . import commands
from .arguments import parse
from .errors import UserError
from .interrupts import ending_quietly
from .terminal import printable


def main() -> None:
    arguments = parse(sys.argv[1:])
    if os.name == "nt" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A code page lacks most scripts.
    with ending_quietly():
        try:
            getattr(commands, arguments.name)(arguments)
            sys.stdout.flush()
        except BrokenPipeError:
            os._exit(1)
        except (UserError, OSError) as error:
            print(f"cudashim: {printable(str(error))}", file=sys.stderr)
            sys.exit(error.status if isinstance(error, UserError) else 1)
