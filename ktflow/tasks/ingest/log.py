"""One log, chunk by chunk. Some readings are known only when all of it has been seen, so they are settled last."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import cells
from ktflow.interactions.account import FILE, LINE, ROW, Account, tally
from ktflow.interactions.answers import LogFacts
from ktflow.interactions.conventions import Conventions
from ktflow.interactions.fields import ORDER_KEYS, FieldRules, with_concepts
from ktflow.interactions.options import Ties, TimeMarks, setting
from ktflow.interactions.times import ORDERS, TimeReader
from ktflow.tasks.ingest.binding import Binding, bind, called, columns_of, names_of
from ktflow.tasks.ingest.extras import ExtraColumn
from ktflow.tasks.ingest.layout import Column, key, matching
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.questions import LISTED, UnrelatedTableError, load_questions
from ktflow.tasks.ingest.reading.chunk import Chunk, Header
from ktflow.tasks.ingest.recognition import reader_for, recognise
from ktflow.tasks.ingest.sources import check_source, question_table
from ktflow.tasks.ingest.time_column import check_times

UNLISTED = "question not in the question table"
OTHER_CONCEPTS = "other concepts"  # from the source that `Found.unless` names
_PLAIN = (FILE, LINE, ROW, "student", "question", "correct", *ORDER_KEYS, "bundle", "split")


class Log:
    def __init__(self, source: Path, options: LogOptions, trained: Conventions | None = None) -> None:
        """`trained` are the conventions of the model that the log is read for."""
        check_source(source)
        self._reader = replace(reader_for(options), only_sequences=options.format == "sequences")
        self._chunks = self._reader.read(source, leave_out=question_table(source, options))
        first = next(self._chunks, None)
        if first is None:
            raise UserError(f"{source} is empty: it holds no header and no rows. Check the path and the export.")
        self._first = first
        format_name, self._layout = recognise(first.header, options.format)
        self.account = Account(format_name, self._layout.title)
        if format_name in ("generic", "wide") and not first.header.roles:
            options, self.account.decisions = check_times(first, self._layout, options, trained)
        self.options, self.stored = options, first.header.roles
        self._questions = load_questions(source, self._layout, options, reader_for(options))
        self._rules = FieldRules(self.account, TimeReader(options.dates), options.pass_mark)
        self._other_concepts: str | None = None  # their column, once a row has called for them
        self._bindings: list[tuple[Header, Binding]] = []
        self._extras: dict[str, ExtraColumn] = {}
        self._names: dict[str, str] = {}  # an extra's key -> its first spelling
        self._present: set[str] = set()

    def rows(self) -> Iterator[pl.DataFrame]:
        files: set[str] = set()
        for chunk in chain([self._first], self._chunks):
            if files and chunk.file.rpartition("/")[2] in self._layout.other_files:
                self._reader.skipped.append(chunk.file)
                continue
            binding = self._binding(chunk)
            rows = self._answers(chunk, binding)
            kept = [rows[name] for name in (*_PLAIN, "concepts", OTHER_CONCEPTS, *ORDERS) if name in rows]
            for column, extra in zip(binding.extras, self._extra_columns(binding), strict=True):
                kept += extra.read(rows, rows[column.slot], chunk.header.decimal_comma)
            files.update(chunk.cells[FILE].unique(), [chunk.file])
            self._present.update(column.name for column in kept if column.name not in ORDER_KEYS or column.count())
            yield pl.DataFrame(kept)
        self.account.files, self.account.skipped_files = len(files), self._reader.skipped

    def settle(self) -> tuple[list[pl.Expr], LogFacts]:
        """Once `rows` has ended: the final reading of each of its columns, and what holds for the whole log."""
        self._check_whole()
        account, bindings = self.account, [binding for _, binding in self._bindings]
        account.fields = {name: str(found) for binding in bindings for name, found in binding.fields.items()}
        self._present.update(ORDER_KEYS if self._present.intersection(ORDER_KEYS) else ())
        columns = [pl.col(name) for name in _PLAIN if name in self._present]
        concepts = pl.col("concepts")
        if self._other_concepts:
            concepts, account.fields["concepts"] = pl.coalesce(OTHER_CONCEPTS, concepts), self._other_concepts
        columns.append(concepts.alias("concepts"))
        if "time" in account.fields:
            columns.append(pl.col(self._rules.times.settle(self._layout.month_first)).alias("time"))
        extras = self.extras
        ignored = chain(*(binding.ignored for binding in bindings), (extra.name for extra in self._extras.values()))
        account.columns = dict.fromkeys(ignored, "ignored") | {extra.name: extra.role for extra in extras}
        account.date_columns = [extra.name for extra in self._extras.values() if extra.holds_dates]
        account.noted.update(note for extra in extras for note in extra.notes().items())
        account.time_marks = self.time_marks
        shared = [extra for extra in extras if all(extra in self._extra_columns(b) for b in bindings)]
        comparable = tuple(extra.slot for extra in shared if not extra.counts_rows)
        by_position = key(account.fields.get("order", "")) == "position" and "order" not in self.options.map
        names = {extra.slot: extra.name for extra in extras}
        unique = self._layout.order_is_unique and by_position
        return columns, LogFacts("question" in account.fields, names, comparable, unique)

    @property
    def extras(self) -> list[ExtraColumn]:
        """Without dates, such as when an answer ended: they are neither quantities nor categories."""
        return [extra for extra in self._extras.values() if extra.role == "context" or not extra.holds_dates]

    @property
    def direction(self) -> Ties | None:
        return "oldest-first" if self._layout.oldest_first else None

    @property
    def splits_concepts(self) -> bool:
        """Whether the format itself says what joins the concepts in a cell."""
        return self._layout.split_concepts is not cells.split_on_bars

    @property
    def time_is_duration(self) -> bool:
        columns = matching(columns_of(self._first.header), "time")
        return any(called(columns, name) for name in self.options.outcome)

    def _answers(self, chunk: Chunk, binding: Binding) -> pl.DataFrame:
        own = [column for column in binding.columns if column.slot in chunk.cells]
        rows = chunk.cells.select(FILE, LINE, (pl.int_range(pl.len()) + self.account.rows_read).alias(ROW))
        rows = rows.with_columns(self._cleaned(chunk, column) for column in own)
        self.account.rows_read += len(rows)
        if self._questions:
            rows = self._questions.added_to(rows, binding.fields["question"].value, binding.columns)
        rows = rows.with_columns(**{name: found.value.cast(pl.String) for name, found in binding.fields.items()})
        if (concepts := binding.fields.get("concepts")) and concepts.unless:
            test, other = concepts.unless
            sets = cells.concept_sets(rows.select(other.value).to_series(), self._layout.split_concepts)
            rows = rows.with_columns(sets.alias(OTHER_CONCEPTS))
            if rows.select(test.any()).item():
                self._other_concepts = str(other)
        not_rows = {
            "empty row": pl.all_horizontal(column.cells.is_null() for column in own),
            "the header again": pl.all_horizontal(column.cells.eq_missing(column.name) for column in own[1:] or own),
        }
        rows = self._rules.without(with_concepts(rows, self._layout.split_concepts), not_rows)
        drop = {reason: found.value for reason, found in binding.drop.items()}
        rows = self._rules.answers(rows, binding.fields, drop, chunk.header.decimal_comma)
        if self._questions:
            tally(self.account.noted, UNLISTED, rows, rows[LISTED].is_null())
        return rows

    def _cleaned(self, chunk: Chunk, column: Column) -> pl.Series:
        text = cells.clean(chunk.cells, column.slot, self._layout.missing)
        return cells.on_distinct(text, cells.plain_digits) if column.is_in(self._layout.whole_numbers) else text

    def _binding(self, chunk: Chunk) -> Binding:
        for header, binding in self._bindings:
            if header == chunk.header:
                return binding
        format_name, layout = recognise(chunk.header, self.options.format)
        table = self._questions.columns if self._questions else []
        options = self._questions.options_for(chunk.header, self.options) if self._questions else self.options
        binding = bind(chunk.header, table, layout, options, chunk.file)
        if self._questions and "question" not in binding.fields:
            raise UnrelatedTableError(
                f"{chunk.file} has no questions to look up in the table. Leave out {setting('questions')}."
            )
        if self._bindings:
            first = _kind(self.account.format, self._layout.title, self._bindings[0][1])
            if (this := _kind(format_name, layout.title, binding)) != first:
                raise UserError(
                    f"The files are not parts of one log: {self._first.file} is {first}, but {chunk.file} is {this}.\n"
                    "Export them with the same columns, or move one away."
                )
        self._bindings.append((chunk.header, binding))
        return binding

    def _extra_columns(self, binding: Binding) -> list[ExtraColumn]:
        """Files may spell a column's name differently; within one file, each spelling is a column of its own."""
        columns, own_names = [], {extra.name for extra in binding.extras.values()}
        for extra in binding.extras.values():
            name = self._names.setdefault(key(extra.name), extra.name)
            name = extra.name if name in own_names else name
            columns.append(self._extras.setdefault(name, replace(extra, name=name, slot=f"extra {len(self._extras)}")))
        return columns

    @property
    def time_marks(self) -> TimeMarks:
        stored, column = self._first.header.roles, key(self.account.fields.get("time", ""))
        by_format: TimeMarks = "asking" if column in map(key, self._layout.asking_times) else "answering"
        return self.options.time_marks or (stored.time_marks if stored else by_format)

    def _check_whole(self) -> None:
        account = self.account
        columns = [column for header, _ in self._bindings for column in columns_of(header)]
        columns += self._questions.columns if self._questions else []
        for option in ("context", "outcome", "ignore"):
            for name in getattr(self.options, option):
                if not called(columns, name):
                    has = names_of(columns)
                    raise UserError(f"The log has no column {name!r}, which {setting(option)} names. It has {has}.")
        kept = account.rows_read - account.rows_dropped
        if kept == 0 and set(account.dropped) - {"empty row"}:
            raise UserError(
                f"Every row of the log was dropped: {account.drop_causes}.\n"
                f"Use an export that has those values, or choose other columns with {setting('map', 'FIELD=COLUMN')}."
            )
        if self._questions and UNLISTED in account.noted and account.noted[UNLISTED].rows == kept:
            raise UnrelatedTableError(
                f"No question of the log is in the question table {self._questions.name}, for one"
                f" {account.noted[UNLISTED].examples[0]}.\nCheck its ids, and {setting('questions')}."
            )


def _kind(format_name: str, title: str, binding: Binding) -> str:
    order = next((name for name in ("order", "time") if name in binding.fields), "the file's own order")
    questions = "with" if "question" in binding.fields else "without"
    return f"{format_name} ({title}), {questions} questions, ordered by {order}"
