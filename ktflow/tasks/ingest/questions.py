"""A table with a row a question, whose columns every answer to that question gains."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import cells
from ktflow.interactions.table import JOINER
from ktflow.tasks.ingest.binding import called, columns_of, find_field, names_of
from ktflow.tasks.ingest.formats.generic import USUAL
from ktflow.tasks.ingest.layout import Column, Found, Layout, Named
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading.archives import open_member
from ktflow.tasks.ingest.reading.chunk import Header, slots
from ktflow.tasks.ingest.reading.reader import Reader
from ktflow.tasks.ingest.sources import RIIID_QUESTION_TABLE, USUAL_QUESTION_TABLE, question_table

KEY, LISTED = "@question", "@listed"


class UnrelatedTableError(UserError):
    """The question table has nothing to add to this log."""


@dataclass(frozen=True)
class QuestionTable:
    name: str
    ids: Found  # its column of questions
    columns: list[Column]
    rows: pl.DataFrame  # KEY, LISTED (true) and the columns' slots

    def options_for(self, header: Header, options: LogOptions) -> LogOptions:
        """If the map's question column is the table's alone, the log's own goes by its usual names."""
        name = options.map.get("question")
        if name and called(self.ids.columns, name) and not called(columns_of(header), name):
            return replace(options, map={field: its for field, its in options.map.items() if field != "question"})
        return options

    def added_to(self, answers: pl.DataFrame, question: pl.Expr, columns: Iterable[Column]) -> pl.DataFrame:
        rows = self.rows.select(KEY, LISTED, *(column.slot for column in columns if column in self.columns))
        return answers.with_columns(question.alias(KEY)).join(rows, KEY, how="left", maintain_order="left")


def load_questions(source: Path, layout: Layout, options: LogOptions, reader: Reader) -> QuestionTable | None:
    if not (options.questions or layout.needs_question_table or layout.may_have_question_table):
        return None
    if not options.questions:
        usual = USUAL_QUESTION_TABLE if layout.needs_question_table else RIIID_QUESTION_TABLE
        with open_member(source, usual) as entry:
            if entry:
                return table_of(*reader.read_whole(entry), entry.name, layout, options)
    path = question_table(source, options)
    if path is None or (layout.may_have_question_table and not options.questions and path.match(USUAL_QUESTION_TABLE)):
        return None  # the latter is EdNet's, and happens to lie near
    return table_of(*reader.read_whole(path), path.name, layout, options)


def table_of(header: Header, raw: pl.DataFrame, name: str, layout: Layout, options: LogOptions) -> QuestionTable:
    columns = columns_of(header, prefix="q")
    rows = pl.DataFrame({f"q{slot}": cells.clean(raw, slot, layout.missing) for slot in slots(len(columns))})
    question = _question_column(columns, name, options)
    columns = [column for column in columns if column not in question.columns]
    concepts = find_field("concepts", columns, layout, options)
    # A question may have a row for each of its concepts.
    merged = (
        column.cells.str.join(JOINER) if concepts and column in concepts.columns else column.cells.first()
        for column in columns
    )
    return QuestionTable(
        name, question, columns, rows.group_by(question.value.alias(KEY)).agg(*merged, pl.lit(True).alias(LISTED))
    )


def _question_column(columns: list[Column], name: str, options: LogOptions) -> Found:
    if "question" in options.map and (mapped := called(columns, options.map["question"])):
        return Found(mapped, mapped[0].cells)
    # Beside an id, a column named `question` holds the question's text.
    ids = Named("question", ("question_id|item_id|problem_id|exercise_id", "id"))
    if found := ids(columns) or USUAL["question"](columns):
        return found
    raise UserError(
        f"The question table {name} has no column of questions. Its columns are {names_of(columns)}.\n"
        "Name one of them question_id."
    )
