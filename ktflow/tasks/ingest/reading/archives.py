"""Opens the files of a log, through folders, zip and gzip. Archives are streamed, so nothing is unpacked to disk."""

import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ktflow.errors import UserError
from ktflow.interactions import limits
from ktflow.tasks.ingest.sources import in_reading_order, is_log_name, names_in

ZIP, GZIP = b"PK\x03\x04", b"\x1f\x8b"
WORKBOOK = "xl/workbook.xml"  # in every xlsx file, which is a zip
HEAD_BYTES = 2**20


@dataclass(frozen=True)
class Entry:
    """An open file. It is closed when the next is asked for."""

    name: str
    stream: IO[bytes]  # has been read as far as `head`
    head: bytes
    alone: bool  # named by the user, not found in a folder or a zip

    @property
    def is_whole(self) -> bool:
        return len(self.head) < HEAD_BYTES


def open_entries(source: Path, skipped: list[str], leave_out: Path | None = None) -> Iterator[Entry]:
    """Adds to `skipped` the names of the files that are no logs."""
    if not source.is_dir():
        yield from _open_file(str(source), source.name, skipped, alone=True)
        return
    inside = leave_out and os.path.relpath(leave_out.resolve(), source.resolve())
    for name in names_in(source):
        if is_log_name(name) and name != inside:
            yield from _open_file(f"{source}/{name}", name, skipped, alone=False)
        elif name != inside:
            skipped.append(name)


@contextmanager
def open_member(archive: Path, ending: str) -> Iterator[Entry | None]:
    """The file with that ending, if `archive` is a zip that holds one."""
    if not zipfile.is_zipfile(archive):
        yield None
        return
    with damage_reported(archive.name), zipfile.ZipFile(archive) as zipped:
        _check_zip(zipped, archive.name, archive.stat().st_size)
        name = next((name for name in zipped.namelist() if f"/{name}".endswith(f"/{ending}")), None)
        stream = zipped.open(name) if name else None
        yield Entry(f"{archive.name}/{name}", stream, stream.read(HEAD_BYTES), alone=True) if stream else None


@contextmanager
def damage_reported(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile) as error:
        raise UserError(f"{name} is cut short or damaged ({error}). Download or export it again.") from None
    except (OSError, NotImplementedError, UnicodeError) as error:
        raise UserError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from None


def _open_file(path: str, name: str, skipped: list[str], alone: bool) -> Iterator[Entry]:
    with damage_reported(name), open(path, "rb") as stream:  # noqa: PTH123 (a Path for each of a million files is slow)
        head, size = stream.read(HEAD_BYTES), os.fstat(stream.fileno()).st_size
        if not head.startswith(ZIP):
            yield _unpacked(Entry(name, stream, head, alone), size)
            return
        with zipfile.ZipFile(stream) as zipped:
            _check_zip(zipped, name, size)
            if WORKBOOK in zipped.NameToInfo:
                yield Entry(name, stream, head, alone)
                return
            members = in_reading_order([member for member in set(zipped.namelist()) if not member.endswith("/")])
            for member in members:
                if len(members) > 1 and not is_log_name(member):
                    skipped.append(f"{name}/{member}")
                    continue
                with damage_reported(f"{name}/{member}"), zipped.open(member) as inner:
                    entry = Entry(f"{name}/{member}", inner, inner.read(HEAD_BYTES), alone and len(members) == 1)
                    yield _unpacked(entry, zipped.getinfo(member).compress_size)


def _unpacked(entry: Entry, packed_bytes: int) -> Entry:
    if entry.head.startswith(GZIP):
        entry.stream.seek(0)
        stream: Any = io.BufferedReader(_BoundedGzip(entry, packed_bytes))
        entry = Entry(entry.name, stream, stream.read(HEAD_BYTES), entry.alone)
    if entry.head.startswith(ZIP):
        entry.stream.seek(0)
        with zipfile.ZipFile(io.BytesIO(entry.stream.read())) as zipped:
            _check_zip(zipped, entry.name, packed_bytes)
            if WORKBOOK not in zipped.NameToInfo:
                raise UserError(f"{entry.name} is a zip inside another archive. Unpack the outer one first.")
    return entry


def _check_zip(zipped: zipfile.ZipFile, name: str, packed_bytes: int) -> None:
    # zipfile stops reading a member at its declared size, so the declared sizes can be trusted.
    _check_expansion(name, packed_bytes, sum(member.file_size for member in zipped.infolist()))
    if any(member.flag_bits & 1 for member in zipped.infolist()):
        raise UserError(f"{name} is protected by a password. Unpack it first.")


def _check_expansion(name: str, packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(limits.EXPANSION * packed_bytes, limits.EXPANSION_FREE_BYTES):
        raise UserError(
            f"{name} unpacks to more than {limits.EXPANSION} times its size, which is the limit."
            " If it is a real log, unpack it first."
        )


class _BoundedGzip(gzip.GzipFile):
    def __init__(self, entry: Entry, packed_bytes: int) -> None:
        super().__init__(fileobj=entry.stream, mode="rb")
        self.entry_name, self.packed_bytes = entry.name, packed_bytes

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer)
        _check_expansion(self.entry_name, self.packed_bytes, self.tell())
        return count
