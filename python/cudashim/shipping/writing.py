"""Writing the repaired wheel, folder or binary, one file at a time."""

import hashlib
import io
import shutil
import stat
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from zlib_ng import zlib_ng

from .. import wheel_record
from .contents import Contents, Member
from .copying import Copier
from .zip_members import CHUNK, add_packed, deflated, is_plainly_deflated, packed_bytes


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

    with zipfile.ZipFile(output, "w") as wheel, contents.progress("writing") as progress:
        writer = _WheelWriter(wheel, progress)
        for name, file in sorted(changes.added.items()):
            writer.pack(_info(name, like, 0o755), file.open("rb"), file.stat().st_size)
        for member in members:
            assert member.info is not None and contents.archive is not None
            info = _info(member.name, member.info)
            if new := changes.rewritten(member):
                writer.pack(info, new.open("rb"), new.stat().st_size)
            elif info.is_dir():
                wheel.writestr(info, b"")
            elif is_plainly_deflated(member.info):
                writer.copy(info, member, packed_bytes(contents.archive, member.info))
            else:
                writer.pack(info, member.open(), member.size)
        data = wheel_record.serialise([*writer.rows, (record, "", "")])
        writer.pack(_info(record, like), io.BytesIO(data), len(data))


def _info(name: str, model: zipfile.ZipInfo, mode: int = 0) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(name, model.date_time)
    info.create_system = 3 if mode else model.create_system
    info.external_attr = (stat.S_IFREG | mode) << 16 if mode else model.external_attr
    return info


class _WheelWriter:
    def __init__(self, wheel: zipfile.ZipFile, progress: Any) -> None:
        self.wheel = wheel
        self.progress = progress
        self.rows: list[tuple[str, str, object]] = []  # Of RECORD.

    def pack(self, info: zipfile.ZipInfo, source: IO[bytes], size: int) -> None:
        add_packed(self.wheel, info, deflated(self._recorded(info, source, size)), size)

    def copy(self, info: zipfile.ZipInfo, member: Member, packed: Iterator[bytes]) -> None:
        """It is still read, since the old RECORD may be wrong and the member damaged."""
        for _ in self._recorded(info, member.open(), member.size):
            pass
        add_packed(self.wheel, info, packed, member.size)

    def _recorded(self, info: zipfile.ZipInfo, source: IO[bytes], size: int) -> Iterator[bytes]:
        digest, info.CRC = hashlib.sha256(), 0
        with source:
            while chunk := source.read(CHUNK):
                digest.update(chunk)
                info.CRC = zlib_ng.crc32(chunk, info.CRC)
                self.progress.update(len(chunk))
                yield chunk
        self.rows.append((info.filename, f"sha256={wheel_record.encoded(digest.digest())}", size))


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
