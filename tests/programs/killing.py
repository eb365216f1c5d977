"""killing.py FOLDER: runs `slim` on copies of FOLDER, each killed after one more change to the files
than the last, until one run ends. Prints each copy's path."""

import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

from cudashim.catalogue import shipped
from cudashim.slim.command import slim

CHANGES = (os.mkdir, os.rename)


def kill_after(count):
    changes = itertools.count(1)

    def on_event(_frame, event, function):
        if event == "c_return" and function in CHANGES and next(changes) == count:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(on_event)


folder = Path(sys.argv[1])
slim(folder, shipped(), [], is_dry_run=True)  # So that the runs share what this one has read.
for count in itertools.count(1):
    copy = folder.with_name(f"killed-{count}")
    subprocess.run(["cp", "--archive", "--link", folder, copy], check=True)
    if not os.fork():
        kill_after(count)
        slim(copy, shipped(), [], is_dry_run=False)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    if status != -signal.SIGKILL:
        sys.exit(status)
    print(copy, flush=True)
