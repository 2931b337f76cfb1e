"""Opens the files of a log, through folders, zip, tar and compression."""

import gzip
import io
import lzma
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from ktflow.errors import UserError
from ktflow.tasks.ingest.reading.compression import Decompressed, check_expansion, opener_for
from ktflow.tasks.ingest.sources import in_reading_order, log_names, names_in

ZIP, PARQUET = b"PK\x03\x04", b"PAR1"
WORKBOOK_PARTS = ("xl/workbook.xml", "xl/workbook.bin", "content.xml")  # xlsx, xlsb and ods files are zips
HEAD_BYTES = 2**20

Chooser = Callable[[str, list[str]], list[str]]  # an archive's name and its files -> those to open


@dataclass(frozen=True)
class Entry:
    """An open file. It is closed when the next is asked for."""

    name: str
    stream: IO[bytes]  # has been read as far as `head`
    head: bytes
    alone: bool  # named by the user, not found in a folder or an archive

    @property
    def is_whole(self) -> bool:
        return len(self.head) < HEAD_BYTES

    @property
    def is_tar(self) -> bool:
        return self.head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in self.head[:257]


def folder_logs(folder: Path, skipped: list[str], leave_out: Path | None) -> list[str]:
    """The names of the files to read, in order; none if it is no folder. Adds the others' to `skipped`."""
    if not folder.is_dir():
        return []
    inside = leave_out and os.path.relpath(leave_out.resolve(), folder.resolve())
    return _logs(skipped, "", [name for name in names_in(folder) if name != inside])


def open_entries(source: Path, skipped: list[str], names: list[str]) -> Iterator[Entry]:
    """A file, or the named files of a folder. Adds to `skipped` those files of an archive that are no logs."""
    if not source.is_dir():
        yield from _open_file(str(source), source.name, partial(_logs, skipped), alone=True)
    for name in names:
        yield from _open_file(f"{source}/{name}", name, partial(_logs, skipped), alone=False)


def _logs(skipped: list[str], prefix: str, names: list[str]) -> list[str]:
    chosen = names if prefix and len(names) == 1 else log_names(names)
    skipped.extend(prefix + name for name in in_reading_order(list({*names} - {*chosen})))
    return chosen


@contextmanager
def open_member(archive: Path, ending: str) -> Iterator[Entry | None]:
    """The file with that ending, if `archive` is a zip or a tar that holds one."""

    def with_ending(_: str, names: list[str]) -> list[str]:
        return [name for name in names if f"/{name}".endswith(f"/{ending}")]

    entries = _open_file(str(archive), archive.name, with_ending, alone=True) if archive.is_file() else iter(())
    yield next((replace(entry, alone=True) for entry in entries if entry.name != archive.name), None)


@contextmanager
def damage_reported(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, tarfile.TarError) as error:
        raise UserError(f"{name} is cut short or damaged ({error}). Download or export it again.") from None
    except (OSError, NotImplementedError, UnicodeError) as error:
        raise UserError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from None


def _open_file(path: str, name: str, choose: Chooser, alone: bool) -> Iterator[Entry]:
    with damage_reported(name), open(path, "rb") as stream:  # noqa: PTH123 (a Path for each of a million files is slow)
        size = os.fstat(stream.fileno()).st_size
        yield from _unpacked(Entry(name, stream, stream.read(HEAD_BYTES), alone), size, choose)


def _unpacked(entry: Entry, packed_bytes: int, choose: Chooser | None) -> Iterator[Entry]:
    """Inside an archive there is no `choose`, and a further archive is refused."""
    if not (opener := opener_for(entry.head)):
        yield from _members(entry, packed_bytes, choose)
        return
    stream: Any = io.BufferedReader(Decompressed(entry.stream, opener, entry.name, packed_bytes), 2**16)
    entry = replace(entry, stream=stream, head=stream.read(HEAD_BYTES))
    if not (entry.is_tar or entry.head.startswith((ZIP, PARQUET))):
        yield entry
        return
    # These are not read from front to back, and each step back in a compressed stream would start it over.
    with tempfile.TemporaryFile() as copy:
        copy.write(entry.head)
        shutil.copyfileobj(stream, copy)
        yield from _members(replace(entry, stream=copy), packed_bytes, choose)


def _members(entry: Entry, packed_bytes: int, choose: Chooser | None) -> Iterator[Entry]:
    """An archive's files, or the entry itself if it is no archive."""
    if entry.head.startswith(ZIP):
        with zipfile.ZipFile(entry.stream) as zipped:
            # zipfile stops reading a member at its declared size, so the declared sizes can be trusted.
            check_expansion(entry.name, packed_bytes, sum(member.file_size for member in zipped.infolist()))
            if any(member.flag_bits & 1 for member in zipped.infolist()):
                raise UserError(f"{entry.name} is protected by a password. Unpack it first.")
            if any(part in zipped.NameToInfo for part in WORKBOOK_PARTS):
                yield entry
                return
            sizes = {member.filename: member.compress_size for member in zipped.infolist() if not member.is_dir()}
            yield from _chosen(entry, "zip", sizes, zipped.open, choose)
    elif entry.is_tar:
        entry.stream.seek(0)
        with tarfile.open(fileobj=entry.stream, mode="r:") as tar:
            members = {member.name.removeprefix("./"): member for member in tar if not member.isdir()}
            sizes = {name: member.size for name, member in members.items()}
            check_expansion(entry.name, packed_bytes, sum(sizes.values()))
            yield from _chosen(entry, "tar", sizes, lambda name: _open_in_tar(tar, members[name]), choose)
    else:
        yield entry


def _open_in_tar(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    if member.isfile() and (stream := tar.extractfile(member)):
        return stream
    raise OSError("it is a link, not a file; unpack the archive first")


def _chosen(
    archive: Entry, kind: str, sizes: dict[str, int], open_one: Callable[[str], IO[bytes]], choose: Chooser | None
) -> Iterator[Entry]:
    if choose is None:
        raise UserError(f"{archive.name} is a {kind} inside another archive. Unpack the outer one first.")
    names = in_reading_order(list(sizes))
    for member in choose(f"{archive.name}/", names):
        name = f"{archive.name}/{member}"
        with damage_reported(name), open_one(member) as stream:
            entry = Entry(name, stream, stream.read(HEAD_BYTES), archive.alone and len(names) == 1)
            yield from _unpacked(entry, sizes[member], None)
