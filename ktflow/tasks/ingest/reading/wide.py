"""Turns a table with a row a student and a column a question into a row an answer."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import cells
from ktflow.interactions.account import FILE, LINE
from ktflow.tasks.ingest.formats.wide import TOTALS_ROW
from ktflow.tasks.ingest.layout import Column, key, matching
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading import chunk, points
from ktflow.tasks.ingest.reading.chunk import Chunk, Header
from ktflow.tasks.ingest.reading.wide_columns import MAXIMUM, WideColumns, sort_columns

# Max alone is a first name.
_MAXIMA = r"(?i)^(maximum|max(imum|\.)? (points|score|marks?)|(points|marks) possible|possible points|out of):?$"
_TOTALS = (
    r"(?i)^((grand|overall|class|group|item|column) )?(totals?|sums?|summe|means?|averages?|avg|median|sd|count"
    r"|difficulty|facility|p[ -]?values?|answer key|(%|percent|number|n) correct)( .*\))?:?$"
)
_OWN_NAMES = ("question", "correct", "bundle", TOTALS_ROW)


@dataclass
class WideTables:
    """Reads the wide tables of one log, whose rows are numbered through all its files."""

    options: LogOptions
    _rows: int = 0
    _bundles: dict[int, int] = field(default_factory=dict)  # the hash of a student's row -> its number

    def read(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """The chunks have one header. They pass unchanged unless they are a wide table."""
        first = list(islice(chunks, 2))  # the first may be only a header
        header, file = first[0].header, first[0].file
        expected = self.options.format == "wide" or self._rows > 0
        if not expected and not self._columns(header, _cleaned(header, first)).is_sure:
            yield from chain(first, chunks)
            return
        # A question can be blank in the first rows, so the whole table is held.
        rows = _cleaned(header, [*first, *chunks])
        if rows.is_empty() and self._rows:
            return
        columns = self._columns(header, rows)
        _check_questions(columns.questions, file)
        yield from self._answers(header, _with_unnamed_totals(rows, columns.questions, header), columns)

    def _columns(self, header: Header, rows: pl.DataFrame) -> WideColumns:
        return sort_columns(header.columns, rows.filter(~pl.col(TOTALS_ROW)), self.options, header.decimal_comma)

    def _answers(self, header: Header, rows: pl.DataFrame, columns: WideColumns) -> Iterator[Chunk]:
        student, questions = columns.student, columns.questions
        asked = set(questions)
        others = [column for column in header.columns if column not in asked and column != student]
        others = [column for column in others if column not in matching(others, *_OWN_NAMES)]
        names = (student.name or "student" if student else "the row's number", *_OWN_NAMES, *(c.name for c in others))
        long = Header(names, header.decimal_comma, format="wide")
        titles = pl.Series([MAXIMUM.sub("", column.name) for column in questions])
        maxima = self._maxima(rows, questions, header)
        rows = self._numbered(rows, columns)
        for part in rows.iter_slices(max(chunk.CHUNK_CELLS // len(names) // len(questions), 1)):
            text = pl.concat([part[column.slot] for column in questions])
            # Row by row, and only the cells that are filled: a blank was not asked.
            row, question = np.nonzero(text.is_not_null().to_numpy().reshape(len(questions), -1).T)
            outcome = text.gather(question * len(part) + row)
            part = part.select(FILE, LINE, "student", "bundle", TOTALS_ROW, *(c.slot for c in others))[row]
            if maxima is not None:
                most, judged = maxima.gather(question), outcome.set(part[TOTALS_ROW], None)
                outcome = points.shares(part, judged, most, header.decimal_comma, "the header").fill_null(outcome)
            values = [part["student"], titles.gather(question), outcome, part["bundle"], part[TOTALS_ROW]]
            values += [part[column.slot] for column in others]
            slots = [series.cast(pl.String).alias(str(slot)) for slot, series in enumerate(values)]
            yield Chunk(long, pl.DataFrame([*slots, part[FILE], part[LINE]]), rows[FILE][0])

    def _maxima(self, rows: pl.DataFrame, questions: list[Column], header: Header) -> pl.Series | None:
        """Each question's possible points, from its name or from a row of them."""
        stated = rows.filter(_labelled(header, _MAXIMA)).select(column.slot for column in questions)
        in_names = [match[1] if (match := MAXIMUM.search(column.name)) else None for column in questions]
        maxima = pl.Series(stated.row(0) if len(stated) else in_names, dtype=pl.String)
        return maxima.fill_null("1") if maxima.count() and not points.counts_points(self.options) else None

    def _numbered(self, rows: pl.DataFrame, columns: WideColumns) -> pl.DataFrame:
        """Adds `student` and `bundle`. A row that is exported twice is the same bundle both times."""
        is_student = ~rows[TOTALS_ROW]
        number = is_student.cum_sum().cast(pl.Int64) + self._rows
        self._rows += int(is_student.sum())
        if columns.student is None:
            return rows.with_columns(student=number, bundle=number)
        test = hash(tuple(column.name for column in columns.questions))
        hashes = rows.drop(FILE, LINE).hash_rows()
        bundles = [self._bundles.setdefault(test ^ row, own) for row, own in zip(hashes, number, strict=True)]
        student = pl.when(TOTALS_ROW).then(pl.lit("(all)")).otherwise(columns.student.cells)
        return rows.with_columns(student=student, bundle=pl.Series(bundles, dtype=pl.Int64))


def _cleaned(header: Header, chunks: list[Chunk]) -> pl.DataFrame:
    """Without empty rows and repeats of the header. Adds TOTALS_ROW."""
    rows, columns = pl.concat([one.cells for one in chunks], how="diagonal"), header.columns
    text = (pl.col(column.slot).str.strip_chars() for column in columns)
    rows = rows.with_columns(pl.when((cell != "") & ~cell.str.contains(cells.NO_VALUE)).then(cell) for cell in text)
    empty = pl.all_horizontal(column.cells.is_null() for column in columns)
    repeated = pl.all_horizontal(column.cells.eq_missing(column.name or None) for column in columns)
    return rows.filter(~empty & ~repeated).with_columns(_labelled(header, f"{_TOTALS}|{_MAXIMA}").alias(TOTALS_ROW))


def _labelled(header: Header, pattern: str) -> pl.Expr:
    return pl.coalesce(column.cells for column in header.columns[:5]).str.contains(pattern).fill_null(False)


def _with_unnamed_totals(rows: pl.DataFrame, questions: list[Column], header: Header) -> pl.DataFrame:
    """Under any label or none, a file's last row may be the sum or the mean of the rows above."""
    students = rows.with_row_index("index").filter(~pl.col(TOTALS_ROW))
    totals = []
    for table in students.partition_by(FILE):
        text = pl.concat([table[column.slot] for column in questions])
        scores = cells.on_distinct(text, lambda values: cells.scores(values, header.decimal_comma, None))
        grid = scores.to_numpy().reshape(len(questions), -1)
        last, sums, counts = grid[:, -1], np.nansum(grid[:, :-1], 1), np.isfinite(grid[:, :-1]).sum(1)
        given, means = np.isfinite(last), sums / np.maximum(counts, 1)
        matches = any(np.allclose(last[given], one[given], atol=0.0051) for one in (sums, means, 100 * means))
        if len(table) > 2 and matches and given[counts > 0].all() and not np.isin(last[given], (0, 1)).all():
            totals.append(table["index"][-1])
    return rows.with_columns(pl.col(TOTALS_ROW) | pl.int_range(pl.len()).is_in(totals))


def _check_questions(questions: list[Column], file: str) -> None:
    if not questions:
        raise UserError(
            f"{file} was taken for a table with a column a question, but no column holds outcomes such as 1 and 0."
            " Mark the answers first or, if the file is no part of the log, move it away."
        )
    name, count = Counter(key(column.name) and column.name for column in questions).most_common(1)[0]
    if count > 1:
        raise UserError(
            f"{file} has a column a question, but {count} of them are named {name!r}."
            " Give each a name of its own, in a header row above the answers."
        )
