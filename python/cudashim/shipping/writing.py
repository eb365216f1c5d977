"""Writing the repaired wheel, folder or binary, one file at a time."""

import hashlib
import io
import shutil
import stat
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .. import wheel_record
from .contents import CHUNK, Contents, Member
from .copying import Copier


@dataclass(frozen=True)
class Changes:
    dropped: set[str]  # Members and links.
    added: dict[str, Path]
    # Gives a file with the member's new contents, good until the next call, or None to keep it.
    rewritten: Callable[[Member], Path | None]


def write_wheel(contents: Contents, changes: Changes, output: Path) -> None:
    record = f"{contents.dist_info}/RECORD"
    like = next(member.info for member in contents.members if member.name == record)
    assert like is not None
    left_out = changes.dropped | changes.added.keys() | {record, f"{record}.jws", f"{record}.p7s"}
    members = [member for member in contents.members if member.name not in left_out]
    rows: list[tuple[str, str, object]] = []

    with zipfile.ZipFile(output, "w") as wheel, contents.progress("writing") as progress:

        def put(
            name: str, source: IO[bytes], size: int, model: zipfile.ZipInfo, mode: int = 0
        ) -> None:
            info = zipfile.ZipInfo(name, model.date_time)
            info.create_system = 3 if mode else model.create_system
            info.external_attr = (stat.S_IFREG | mode) << 16 if mode else model.external_attr
            info.compress_type = zipfile.ZIP_STORED if name.endswith("/") else zipfile.ZIP_DEFLATED
            info.file_size = size
            digest = hashlib.sha256()
            with source, wheel.open(info, "w") as target:
                while chunk := source.read(CHUNK):
                    digest.update(chunk)
                    target.write(chunk)
                    progress.update(len(chunk))
            if not name.endswith("/"):
                rows.append((name, f"sha256={wheel_record.encoded(digest.digest())}", size))

        for name, file in sorted(changes.added.items()):
            put(name, file.open("rb"), file.stat().st_size, like, 0o755)
        for member in members:
            assert member.info is not None
            if new := changes.rewritten(member):
                put(member.name, new.open("rb"), new.stat().st_size, member.info)
            else:
                put(member.name, member.open(), member.size, member.info)
        data = wheel_record.serialise([*rows, (record, "", "")])
        put(record, io.BytesIO(data), len(data), like)


def write_files(contents: Contents, changes: Changes, output: Path) -> None:
    """Into the new folder `output`, which for a folder still has to be given its attributes."""
    members = {member.name: member for member in contents.members}
    with contents.progress("writing") as progress:

        def contents_of(name: str) -> Path | None:
            progress.update(members[name].size)
            return changes.rewritten(members[name])

        output.mkdir()
        copier = Copier(changes.dropped | changes.added.keys(), contents_of)
        if contents.kind == "folder":
            copier.copy_entries(contents.path, output)
        else:
            copier.copy(contents.path.resolve(), output / contents.path.name, contents.path.name)
    for name, file in changes.added.items():
        (output / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(file, output / name)
        for path in {output / name, (output / name).parent} - {output}:
            path.chmod(0o755)  # Whatever the umask: all who can run the binaries need the shims.
    copier.finish_folders()
