"""The folder of links to the chosen drop-ins, which goes on the command's library path."""

import contextlib
import os
import signal
import zlib
from collections.abc import Sequence
from pathlib import Path

from ..layout import cache_folder


def folder_of_links(files: Sequence[Path]) -> Path:
    """In the cache, where the next run finds it; else temporary, for as long as this process lives."""
    key = zlib.crc32(b"\0".join(map(os.fsencode, files)))
    folder = cache_folder() / "run" / f"{len(files)}-{key:08x}"
    if _holds(folder, files):
        return folder
    # Only a first run pays for these.
    import tempfile

    from ..files import scratch_beside

    with contextlib.suppress(OSError):  # A read-only home, or a twin that was quicker.
        if not folder.exists():
            with scratch_beside(folder) as scratch:
                folder.parent.mkdir(parents=True, exist_ok=True)
                _link_into(scratch / "links", files).rename(folder)
    if _holds(folder, files):
        return folder
    folder = Path(tempfile.mkdtemp(prefix="cudashim-"))
    _remove_when_this_process_ends(folder)
    return _link_into(folder, files)


def _holds(folder: Path, files: Sequence[Path]) -> bool:
    try:
        return {os.readlink(link) for link in os.scandir(folder)} == set(map(str, files))
    except OSError:
        return False


def _link_into(folder: Path, files: Sequence[Path]) -> Path:
    folder.mkdir(exist_ok=True)
    for file in files:
        (folder / file.name).symlink_to(file)
    return folder


def _remove_when_this_process_ends(folder: Path) -> None:
    """This process is about to become the command, so another has to wait for its end."""
    import select
    import shutil

    try:
        this_process = os.pidfd_open(os.getpid())
    except (AttributeError, OSError):  # Before Linux 5.3 the folder stays.
        return
    if child := os.fork():
        with contextlib.suppress(ChildProcessError):  # SIGCHLD may be ignored.
            os.waitpid(child, 0)
        return
    try:
        if os.fork() == 0:  # A grandchild, which the command cannot take for a child of its own.
            os.setsid()
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            # Only stderr stays open, so that whoever reads it to its end finds the folder gone.
            os.closerange(0, min(2, this_process))
            os.closerange(3, this_process)
            os.closerange(max(3, this_process + 1), os.sysconf("SC_OPEN_MAX"))
            select.select([this_process], [], [])
            shutil.rmtree(folder)
    finally:
        os._exit(0)
