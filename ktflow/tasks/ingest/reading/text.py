"""A file as lines of text."""

import io
from collections.abc import Iterator

from charset_normalizer import from_bytes

from ktflow.errors import UserError
from ktflow.interactions import limits
from ktflow.tasks.ingest.reading.archives import Entry

# In order of preference. The library's own ranking is made for prose: it takes a few accents for Baltic or Chinese.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


class Text:
    """Reads lines and blocks of lines, with any line ending as `\\n`, and counts them."""

    def __init__(self, entry: Entry, encoding: str | None) -> None:
        self.name = entry.name
        # A stray byte further down becomes `\xe9`, so that two ids never become one.
        self._stream = io.TextIOWrapper(entry.stream, encoding or _encoding_of(entry), errors="backslashreplace")
        self.rewind()

    def rewind(self) -> None:
        self._stream.seek(0)
        self._ahead = io.StringIO(self._stream.read(1).lstrip("\ufeff"))
        self.lines_read = 0

    def __iter__(self) -> Iterator[str]:
        return iter(self.line, "")

    def line(self) -> str:
        line = self._ahead.readline()
        if not line.endswith("\n"):
            line += self._rest_of_line(self.lines_read, len(line))
        self.lines_read += bool(line)
        return line

    def block(self, characters: int) -> str:
        """Whole lines, about that long together. Ends in a line break unless it is empty."""
        block = self._ahead.read() + self._stream.read(characters)
        lines = block.count("\n")
        if block and not block.endswith("\n"):
            block += self._rest_of_line(self.lines_read + lines, 0).removesuffix("\n") + "\n"
            lines += 1
        self.lines_read += lines
        return block

    def read(self, characters: int) -> str:
        """About that many, wherever lines end. It does not count them."""
        return self._ahead.read() + self._stream.read(characters)

    def peek(self, characters: int) -> str:
        ahead = self._ahead.read()
        ahead += self._stream.read(max(characters - len(ahead), 0))
        self._ahead = io.StringIO(ahead)
        return ahead[:characters]

    def put_back(self, text: str) -> None:
        self.lines_read -= text.count("\n") + (text[-1:] not in ("", "\n"))
        self._ahead = io.StringIO(text + self._ahead.read())

    def _rest_of_line(self, lines_before: int, begun: int) -> str:
        rest = self._stream.readline(limits.LINE_CHARACTERS + 1)
        if begun + len(rest) > limits.LINE_CHARACTERS:
            raise UserError(
                f"{self.name}, line {lines_before + 1} is longer than the limit of {limits.LINE_CHARACTERS:,}"
                " characters. Check that the file is a log with a row a line."
            )
        return rest


def _encoding_of(entry: Entry) -> str:
    sample = entry.head if entry.is_whole else entry.head.rpartition(b"\n")[0]  # not to end inside a character
    matches = from_bytes(sample, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    return min((match.encoding for match in matches), key=ENCODINGS.index)
