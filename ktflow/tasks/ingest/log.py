"""One log, chunk by chunk. Some readings are known only when all of it has been seen, so they are settled last."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import polars as pl

from ktflow.errors import UserError, listed
from ktflow.interactions import cells
from ktflow.interactions.account import FILE, LINE, ROW, Account, Tally, tally
from ktflow.interactions.answers import LogFacts
from ktflow.interactions.conventions import Conventions
from ktflow.interactions.fields import ORDER_KEYS, FieldRules, with_concepts
from ktflow.interactions.forgotten import Forgotten
from ktflow.interactions.options import Ties, TimeMarks, setting
from ktflow.interactions.times import ORDERS, TimeReader
from ktflow.tasks.ingest.binding import Binding, bind, called, columns_of, names_of
from ktflow.tasks.ingest.cache import Cache, Progress, in_batches
from ktflow.tasks.ingest.extras import ExtraColumn
from ktflow.tasks.ingest.layout import Column, key, matching
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.questions import LISTED, UnrelatedTableError, load_questions
from ktflow.tasks.ingest.reading.archives import folder_logs
from ktflow.tasks.ingest.reading.chunk import Chunk, Header
from ktflow.tasks.ingest.reading.reader import Reader
from ktflow.tasks.ingest.recognition import reader_for, recognise
from ktflow.tasks.ingest.sources import check_source, question_table
from ktflow.tasks.ingest.time_column import check_times

FORGOTTEN = "a forgotten student"
UNLISTED = "question not in the question table"
OTHER_CONCEPTS = "other concepts"  # from the source that `Found.unless` names
_PLAIN = (FILE, LINE, ROW, "student", "question", "correct", *ORDER_KEYS, "bundle", "split")
READ_AS_ONE = ("wide", "sequences", "pykt", "xapi")  # formats whose readers carry something from file to file

log = logging.getLogger(__name__)


class Log:
    def __init__(
        self,
        source: Path,
        options: LogOptions,
        trained: Conventions | None = None,
        cache: Path | None = None,
        forgotten: Forgotten | None = None,
    ) -> None:
        """`trained` are the conventions of the model that the log is read for. `cache` is a folder: see `Cache`."""
        check_source(source)
        self._source, self._given, self._passed_over = source, options, list[str]()
        self._forgotten = forgotten or Forgotten()
        names = folder_logs(source, self._passed_over, question_table(source, options))
        self._batches = in_batches(source, names)
        self._cache = Cache(cache, source, options, self._batches, self._forgotten) if cache else None
        self._done = len(self._cache.frames) if self._cache else 0  # batches
        self._reader = self._new_reader()
        self._open: Iterator[Chunk] | None = None
        self._progress = progress = (self._cache and self._cache.progress) or self._start(trained)
        self.account, self.options = progress.account, progress.options
        self._reader.skipped = self.account.skipped_files
        self._header = progress.headers[0][0]
        self._layout, self.stored = recognise(self._header, options.format)[1], self._header.roles
        self._questions = load_questions(source, self._layout, self.options, reader_for(self.options))
        self._rules = FieldRules(self.account, progress.times, self.options.pass_mark)
        self._bindings: list[tuple[Header, Binding]] = []
        for header, file in progress.headers.copy():
            self._binding(header, file)

    def _new_reader(self) -> Reader:
        return replace(reader_for(self._given), only_sequences=self._given.format == "sequences")

    def _start(self, trained: Conventions | None) -> Progress:
        """Looks at the first chunk, and leaves its batch `_open`."""
        source, options, decisions = self._source, self._given, list[str]()
        chunks = self._reader.read(source, self._batches[0])
        first = next(chunks, None)
        if len(self._batches) > 1 and (not first or recognise(first.header, options.format)[0] in READ_AS_ONE):
            self._batches, self._cache, self._reader = [[*chain(*self._batches)]], None, self._new_reader()
            return self._start(trained)
        if first is None:
            if (skipped := self._passed_over + self._reader.skipped) not in ([], [source.name]):
                raise UserError(f"{source} is empty of answers: no table was found in {listed(skipped, 10)}.")
            raise UserError(f"{source} is empty: it holds no header and no rows. Check the path and the export.")
        self._open = chain([first], chunks)
        format_name, layout = recognise(first.header, options.format)
        if format_name in ("generic", "wide") and not first.header.roles:
            options, decisions = check_times(first, layout, options, trained)
        account = Account(format_name, layout.title, skipped_files=self._reader.skipped, decisions=decisions)
        return Progress(options, account, TimeReader(options.dates), [(first.header, first.file)])

    def rows(self) -> Iterator[pl.DataFrame]:
        if self._cache and self._done:
            log.info(
                "Files that are as they were, and are not read again: %d", sum(map(len, self._batches[: self._done]))
            )
            yield from self._cache.rows()
        for number in range(self._done, len(self._batches)):
            chunks, self._open = self._open or self._reader.read(self._source, self._batches[number]), None
            frames = self._rows_of(chunks)
            yield from self._cache.stored(number, frames, self._progress) if self._cache else frames
        self.account.skipped_files = self._passed_over + self._reader.skipped

    def _rows_of(self, chunks: Iterator[Chunk]) -> Iterator[pl.DataFrame]:
        files: set[str] = set()
        for chunk in chunks:
            if (files or self.account.files) and chunk.file.rpartition("/")[2] in self._layout.other_files:
                self._reader.skipped.append(chunk.file)
                continue
            binding = self._binding(chunk.header, chunk.file)
            rows = self._answers(chunk, binding)
            kept = [rows[name] for name in (*_PLAIN, "concepts", OTHER_CONCEPTS, *ORDERS) if name in rows]
            for column, extra in zip(binding.extras, self._extra_columns(binding), strict=True):
                kept += extra.read(rows, rows[column.slot], chunk.header.decimal_comma)
            files.update(chunk.cells[FILE].unique(), [chunk.file])
            self._progress.present.update(
                column.name for column in kept if column.name not in ORDER_KEYS or column.count()
            )
            yield pl.DataFrame(kept)
        self.account.files += len(files)

    def settle(self) -> tuple[list[pl.Expr], LogFacts]:
        """Once `rows` has ended: the final reading of each of its columns, and what holds for the whole log."""
        self._check_whole()
        account, bindings = self.account, [binding for _, binding in self._bindings]
        account.fields = {name: str(found) for binding in bindings for name, found in binding.fields.items()}
        self._progress.present.update(ORDER_KEYS if self._progress.present.intersection(ORDER_KEYS) else ())
        columns = [pl.col(name) for name in _PLAIN if name in self._progress.present]
        concepts = pl.col("concepts")
        if self._progress.other_concepts:
            concepts, account.fields["concepts"] = pl.coalesce(OTHER_CONCEPTS, concepts), self._progress.other_concepts
        columns.append(concepts.alias("concepts"))
        if "time" in account.fields:
            columns.append(pl.col(self._rules.times.settle(self._layout.month_first)).alias("time"))
        extras = self.extras
        ignored = chain(
            *(binding.ignored for binding in bindings), (extra.name for extra in self._progress.extras.values())
        )
        account.columns = dict.fromkeys(ignored, "ignored") | {extra.name: extra.role for extra in extras}
        account.date_columns = [extra.name for extra in self._progress.extras.values() if extra.holds_dates]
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
        return [extra for extra in self._progress.extras.values() if extra.role == "context" or not extra.holds_dates]

    @property
    def direction(self) -> Ties | None:
        return "oldest-first" if self._layout.oldest_first else None

    @property
    def splits_concepts(self) -> bool:
        """Whether the format itself says what joins the concepts in a cell."""
        return self._layout.split_concepts is not cells.split_on_bars

    @property
    def time_is_duration(self) -> bool:
        columns = matching(columns_of(self._header), "time")
        return any(called(columns, name) for name in self.options.outcome)

    def _answers(self, chunk: Chunk, binding: Binding) -> pl.DataFrame:
        own = [column for column in binding.columns if column.slot in chunk.cells]
        rows = chunk.cells.select(FILE, LINE, (pl.int_range(pl.len()) + self.account.rows_read).alias(ROW))
        rows = rows.with_columns(self._cleaned(chunk, column) for column in own)
        self.account.rows_read += len(rows)
        if self._questions:
            rows = self._questions.added_to(rows, binding.fields["question"].value, binding.columns)
        rows = rows.with_columns(**{name: found.value.cast(pl.String) for name, found in binding.fields.items()})
        if self._forgotten and (erased := self._forgotten.among(rows["student"].unique())):
            is_erased = rows["student"].is_in(erased).fill_null(False)
            self.account.dropped.setdefault(FORGOTTEN, Tally(0, ["`kt forget` asked"])).rows += int(is_erased.sum())
            rows = rows.filter(~is_erased)
        if (concepts := binding.fields.get("concepts")) and concepts.unless:
            test, other = concepts.unless
            sets = cells.concept_sets(rows.select(other.value).to_series(), self._layout.split_concepts)
            rows = rows.with_columns(sets.alias(OTHER_CONCEPTS))
            if rows.select(test.any()).item():
                self._progress.other_concepts = str(other)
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

    def _binding(self, header: Header, file: str) -> Binding:
        for known, binding in self._bindings:
            if known == header:
                return binding
        format_name, layout = recognise(header, self.options.format)
        table = self._questions.columns if self._questions else []
        options = self._questions.options_for(header, self.options) if self._questions else self.options
        binding = bind(header, table, layout, options, file)
        if self._questions and "question" not in binding.fields:
            raise UnrelatedTableError(
                f"{file} has no questions to look up in the table. Leave out {setting('questions')}."
            )
        if self._bindings:
            first = _kind(self.account.format, self._layout.title, self._bindings[0][1])
            if (this := _kind(format_name, layout.title, binding)) != first:
                raise UserError(
                    f"The files are not parts of one log: {self._progress.headers[0][1]} is {first}, "
                    f"but {file} is {this}.\n"
                    "Export them with the same columns, or move one away."
                )
        self._bindings.append((header, binding))
        if len(self._bindings) > len(self._progress.headers):
            self._progress.headers.append((header, file))
        return binding

    def _extra_columns(self, binding: Binding) -> list[ExtraColumn]:
        """Files may spell a column's name differently; within one file, each spelling is a column of its own."""
        columns, own_names = [], {extra.name for extra in binding.extras.values()}
        for extra in binding.extras.values():
            name = self._progress.names.setdefault(key(extra.name), extra.name)
            name = extra.name if name in own_names else name
            columns.append(
                self._progress.extras.setdefault(
                    name, replace(extra, name=name, slot=f"extra {len(self._progress.extras)}")
                )
            )
        return columns

    @property
    def time_marks(self) -> TimeMarks:
        stored, column = self._header.roles, key(self.account.fields.get("time", ""))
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
