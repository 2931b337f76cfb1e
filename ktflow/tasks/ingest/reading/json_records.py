"""JSON: an object a line, or a list of objects, which may stand under a key. Both are streamed."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, groupby, islice
from typing import Any

from ktflow.errors import UserError
from ktflow.interactions import limits
from ktflow.interactions.cells import json_as_text
from ktflow.tasks.ingest.reading import chunk, xapi
from ktflow.tasks.ingest.reading.chunk import Chunk, Header, HeaderScore
from ktflow.tasks.ingest.reading.text import Text

START = re.compile(r"\s*(\{|\[\s*([{\]]|\[\s*[\"\d]))")
_DEPTH = 4  # how many keys deep a list of answers is looked for
_DECODER = json.JSONDecoder(
    parse_float=lambda number: number.removesuffix(".0"), parse_int=str, parse_constant=lambda _: None
)
_SPACE = re.compile(r"\s*")

Batch = dict[int, dict[str, Any]]  # records by their line or, in a list, their number
Wanted = Callable[[Any], bool]  # whether a list that begins with this value is to be read


def read_json(text: Text, score: HeaderScore, alone: bool) -> Iterator[Chunk]:
    """Yields nothing for a file among others that holds no answers, such as a map of ids."""
    if _has_an_object_a_line(text, score):
        yield from _chunks(_lines(text), text.name)
        return
    # Of several lists in one object, those with the most known names are the answers.
    for least in range(chunk.SURE_HEADER, -1 if alone else 0, -1):
        batches = _Document(text, score).batches(least)
        if first := next(batches, None):
            yield from _chunks(chain([first], batches), text.name)
            return
        text.rewind()


def _has_an_object_a_line(text: Text, score: HeaderScore) -> bool:
    first, _, rest = text.peek(limits.LINE_CHARACTERS).lstrip().partition("\n")
    with suppress(ValueError, RecursionError):
        return bool(rest.strip()) and _is_record(_DECODER.decode(first), score)
    return False


def _known_names(value: Any, score: HeaderScore) -> int:
    if not isinstance(value, dict):
        return -1
    if xapi.statement_in(value):
        return chunk.SURE_HEADER
    return score([name for name, cell in value.items() if not isinstance(cell, dict)])


def _is_record(value: Any, score: HeaderScore) -> bool:
    """False for an object that only wraps a list of records."""
    if not isinstance(value, dict):
        return False
    inner = max((_known_names(first, score) for first in _first_of_each_list(value, _DEPTH)), default=-1)
    return inner < min(_known_names(value, score), chunk.SURE_HEADER) or inner < 0


def _first_of_each_list(value: Any, depth: int) -> Iterator[Any]:
    if isinstance(value, list):
        yield from value[:1]
    elif isinstance(value, dict) and depth:
        for inner in value.values():
            yield from _first_of_each_list(inner, depth - 1)


def _lines(text: Text) -> Iterator[Batch]:
    while block := text.block(chunk.CHUNK_CHARACTERS):
        batch = {}
        for number, line in enumerate(block.split("\n"), text.lines_read - block.count("\n") + 1):
            if not line.strip():
                continue
            try:
                record = _DECODER.decode(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise UserError(
                    f"{text.name}, line {number} is not one JSON object: {line[:200]!r}\n"
                    "JSON Lines holds one whole object a line. Mend or remove that line."
                )
            batch[number] = record
        yield batch


def _chunks(batches: Iterator[Batch], file: str) -> Iterator[Chunk]:
    names: dict[str, None] = {}
    are_statements = False
    for batch in filter(None, batches):
        are_statements = are_statements or (not names and any(map(xapi.statement_in, islice(batch.values(), 10))))
        if are_statements:
            yield chunk.chunk_of_rows(xapi.HEADER, list(map(xapi.flattened, batch.values())), file, list(batch))
            continue
        records = list(map(_flattened, batch.values()))
        for record in records:
            names.update(dict.fromkeys(record))
            chunk.check_width(len(names), file)
        rows = [[json_as_text(record.get(name)) for name in names] for record in records]
        if names:
            yield chunk.chunk_of_rows(Header(tuple(names)), rows, file, list(batch))


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """An object with an id, as in `"user": {"id": 7, "name": "Ann"}`, gives the columns `user.id` and `user.name`."""
    if dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for name, value in record.items():
        has_id = isinstance(value, dict) and "id" in value
        flat |= {f"{name}.{inner}": cell for inner, cell in value.items()} if has_id else {name: value}
    return flat


class _Document:
    """Steps through the outer brackets of a file, and leaves each value within them to the `json` module."""

    def __init__(self, text: Text, score: HeaderScore) -> None:
        self._text, self._score = text, score
        self._buffer, self._at, self._passed, self._ended = "", 0, 0, False

    def batches(self, least: int) -> Iterator[Batch]:
        numbered = enumerate(self._records(least), 1)
        return (dict(batch) for _, batch in groupby(numbered, lambda _: self._passed // chunk.CHUNK_CHARACTERS))

    def _records(self, least: int) -> Iterator[dict[str, Any]]:
        """The outermost list, or the outermost objects, or the lists in them with at least `least` known names."""
        any_yet = False
        while mark := self._next_mark():
            if mark == "[":
                yield from self._list(lambda _: True)
                continue
            value, end = self._decoded()
            if not _is_record(value, self._score):
                yield from self._object(lambda first: _known_names(first, self._score) >= least, _DEPTH)
                continue
            self._at = end
            # An object on its own with hardly a known name is a note about the log.
            if any_yet or self._next_mark() or least == 0 or _known_names(value, self._score) >= 2:
                any_yet = True
                yield value

    def _list(self, wanted: Wanted) -> Iterator[dict[str, Any]]:
        keep = None
        for _ in self._items("[", "]"):
            value = self._value()
            keep = wanted(value) if keep is None else keep
            if keep and not isinstance(value, dict):
                raise UserError(
                    f"{self._text.name} lists {json.dumps(value)[:60]}, which is no JSON object."
                    ' Export an object an answer, such as {"student": "s1", "question": "q1", "correct": 1}.'
                )
            if keep:
                yield value

    def _object(self, wanted: Wanted, depth: int) -> Iterator[dict[str, Any]]:
        for _ in self._items("{", "}"):
            self._value()
            self._pass(":")
            if self._next_mark() == "[":
                yield from self._list(wanted)
            elif self._next_mark() == "{" and depth > 1:
                yield from self._object(wanted, depth - 1)
            else:
                self._value()

    def _items(self, opening: str, closing: str) -> Iterator[None]:
        """Pauses before each item, for the caller to read it."""
        self._pass(opening)
        while self._next_mark() != closing:
            yield
            if self._next_mark() != closing:
                self._pass(",")
        self._pass(closing)

    def _next_mark(self) -> str:
        """Empty at the end. Any value within the limit is then whole in the buffer."""
        while True:
            self._at = _SPACE.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._ended or len(self._buffer) - self._at > limits.LINE_CHARACTERS:
                return self._buffer[self._at : self._at + 1]
            more = self._text.read(limits.LINE_CHARACTERS)
            self._passed += self._at
            self._buffer, self._at, self._ended = self._buffer[self._at :] + more, 0, not more

    def _pass(self, mark: str) -> None:
        if self._next_mark() != mark:
            raise self._fault()
        self._at += 1

    def _decoded(self) -> tuple[Any, int]:
        """The next value and where it ends, which is where it starts if it cannot be read."""
        self._next_mark()
        try:
            return _DECODER.raw_decode(self._buffer, self._at)
        except (ValueError, RecursionError):
            return None, self._at

    def _value(self) -> Any:
        value, end = self._decoded()
        if end == self._at:
            raise self._fault()
        self._at = end
        return value

    def _fault(self) -> UserError:
        return UserError(
            f"{self._text.name} is cut short or is not valid JSON from character {self._passed + self._at + 1:,} on:"
            f" {self._buffer[self._at : self._at + 100]!r}\nMend it, or export it again. One object in a list may"
            f" have up to {limits.LINE_CHARACTERS:,} characters."
        )
