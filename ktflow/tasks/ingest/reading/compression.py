"""Reads a compressed file as a stream, up to a limit on how far it expands."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import IO, Any

import pyarrow as pa

from ktflow.errors import UserError
from ktflow.interactions import limits

Opener = Callable[[IO[bytes]], Any]


def _open_with_arrow(codec: str, packed: IO[bytes]) -> Any:
    # Arrow closes the file that it is given, but this one may be read again.
    kept_open = SimpleNamespace(read=packed.read, closed=False, close=lambda: None)
    return pa.CompressedInputStream(pa.PythonFile(kept_open, mode="r"), codec)


_OPENERS: dict[bytes, Opener] = {
    b"\x1f\x8b": gzip.open,
    b"BZh[1-9]": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": partial(_open_with_arrow, "zstd"),
    b"\x04\x22\x4d\x18": partial(_open_with_arrow, "lz4"),
}
_MAGIC = re.compile(b"|".join(b"(" + magic.replace(b"(", rb"\(") + b")" for magic in _OPENERS))


def opener_for(head: bytes) -> Opener | None:
    """None unless a file that begins so is compressed."""
    match = _MAGIC.match(head)
    return list(_OPENERS.values())[match.lastindex - 1] if match and match.lastindex else None


def check_expansion(name: str, packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(limits.EXPANSION * packed_bytes, limits.EXPANSION_FREE_BYTES):
        raise UserError(
            f"{name} unpacks to more than {limits.EXPANSION} times its size, which is the limit."
            " If it is a real log, unpack it first."
        )


class Decompressed(io.RawIOBase):
    """It can seek only to its start."""

    def __init__(self, packed: IO[bytes], opener: Opener, name: str, packed_bytes: int) -> None:
        self._packed, self._opener, self._name, self._packed_bytes = packed, opener, name, packed_bytes
        self.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if offset or whence != io.SEEK_SET:
            raise io.UnsupportedOperation("it is compressed; unpack it first")
        self._packed.seek(0)
        self._stream = self._opener(self._packed)
        self._position: int = 0
        return 0

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        check_expansion(self._name, self._packed_bytes, self._position)
        return len(data)
