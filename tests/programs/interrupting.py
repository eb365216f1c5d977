"""interrupting.py FOLDER ARGUMENTS...: runs the command once to its end, then again for each of its
steps, with a signal at that step. Each run is in a new copy of FOLDER, and gives a line of JSON."""

import gc
import json
import os
import shutil
import signal
import sys
import zipfile
from pathlib import Path

from cudashim import cli

FILE_CALLS = (os.mkdir, os.rename, os.replace, os.rmdir)
ARCHIVE_CALLS = ("_open_to_write", "close", "__del__")


def watch(on_step):
    """A step is the end of a call that changes a folder, or an edge of an archive's upkeep."""
    seen = set()

    def on_event(frame, event, argument):
        code = frame.f_code
        if event == "c_return" and argument in FILE_CALLS:
            step = (argument.__name__, frame.f_back.f_lineno, frame.f_back.f_back.f_lineno)
        elif code.co_filename == zipfile.__file__ and code.co_name in ARCHIVE_CALLS:
            step = (code.co_name, code.co_firstlineno, event in ("call", "c_call"))
        else:
            return
        if step not in seen:
            seen.add(step)
            on_step(step)

    sys.setprofile(on_event)


def enter_copy(name):
    gc.collect()  # Or an earlier run's archives would be closed in the middle of this one.
    os.chdir(shutil.copytree(folder, folder.with_name(name)))


def signal_at(wanted, number):
    def on_step(step):
        if step == wanted:
            signal.raise_signal(number)

    watch(on_step)


folder = Path(sys.argv.pop(1))
report = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
steps = []
enter_copy("warm-up")  # So that the runs share its imports.
cli.main()
enter_copy("whole")
watch(steps.append)
cli.main()
sys.setprofile(None)
for index, step in enumerate(steps):
    number = (signal.SIGINT, signal.SIGTERM)[index % 2]
    enter_copy(f"run-{index}")
    if not os.fork():
        signal_at(step, number)
        cli.main()
        sys.exit()
    status = os.waitstatus_to_exitcode(os.wait()[1])
    print(json.dumps([step, number, status, os.getcwd()]), file=report)
