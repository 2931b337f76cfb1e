"""The rules for rows: which are answers, and what each field of an answer is."""

from dataclasses import dataclass, field

import polars as pl

from ktflow.tasks.ingest import cells
from ktflow.tasks.ingest.account import Account
from ktflow.tasks.ingest.binding import Binding
from ktflow.tasks.ingest.layout import BETWEEN, Column, Layout
from ktflow.tasks.ingest.options import LogOptions, setting
from ktflow.tasks.ingest.questions import LISTED, QuestionTable
from ktflow.tasks.ingest.reading.chunk import FILE, LINE, Chunk
from ktflow.tasks.ingest.tallies import tally
from ktflow.tasks.ingest.times import TimeReader

ROW = "@row"  # counts through the whole log
ORDER_KEYS = ("order", "order text")
OTHER_CONCEPTS = "other concepts"  # from the source that `Found.unless` names
UNLISTED = "question not in the question table"


@dataclass
class AnswerRules:
    layout: Layout
    options: LogOptions
    questions: QuestionTable | None
    account: Account
    times: TimeReader
    other_concepts: str | None = field(default=None, init=False)  # their column, once a row has called for them

    def answers(self, chunk: Chunk, binding: Binding) -> pl.DataFrame:
        """The chunk's answers: their cleaned cells, and their fields with the final types."""
        rows = self._without_dropped(self._with_fields(chunk, binding), binding)
        if LISTED in rows:
            tally(self.account.noted, UNLISTED, rows, rows[LISTED].is_null())
        for name in ("student", "question", "order"):
            if name in rows:
                cells.refuse_rounded(rows, rows[name], f"{name} ids")
        decimal_comma = chunk.header.decimal_comma
        typed = {"correct": self._outcomes(rows, binding, decimal_comma)}
        if "order" in rows:
            typed.update(
                zip(ORDER_KEYS, cells.order_keys(rows, cells.with_values(rows["order"]), decimal_comma), strict=True)
            )
        if "time" in rows:
            typed.update(self.times.read(rows, cells.with_values(rows["time"])).items())
        if "split" in rows:
            typed["split"] = cells.sides(rows, cells.with_values(rows["split"]))
        return rows.with_columns(**typed)

    def _with_fields(self, chunk: Chunk, binding: Binding) -> pl.DataFrame:
        own = [column for column in binding.columns if column.slot in chunk.cells]
        rows = chunk.cells.select(FILE, LINE).with_row_index(ROW)
        rows = rows.with_columns(pl.col(ROW).cast(pl.Int64) + self.account.rows_read)
        rows = rows.with_columns(self._cleaned(chunk, column) for column in own)
        self.account.rows_read += len(rows)
        rows = rows.with_columns(
            is_empty=pl.all_horizontal(column.cells.is_null() for column in own),
            is_header=pl.all_horizontal(column.cells.eq_missing(column.name) for column in own[1:] or own),
        )
        if self.questions and "question" in binding.fields:
            rows = self.questions.added_to(rows, binding.fields["question"].value, binding.columns)
        sources = {"concepts": pl.lit("")} | {name: found.value for name, found in binding.fields.items()}
        if (concepts := binding.fields.get("concepts")) and concepts.unless:
            test, other = concepts.unless
            sources[OTHER_CONCEPTS] = other.value
            if rows.select(test.any()).item():
                self.other_concepts = str(other)
        rows = rows.with_columns(**sources)
        sets = (
            cells.concept_sets(rows[name], self.layout.split_concepts).alias(name)
            for name in sources
            if name in ("concepts", OTHER_CONCEPTS)
        )
        rows = rows.with_columns(*sets, cells.on_distinct(rows["correct"], cells.with_values).alias("correct"))
        if "question" not in rows:
            rows = rows.with_columns(question=stand_in(pl.col("concepts")))
        return rows

    def _cleaned(self, chunk: Chunk, column: Column) -> pl.Series:
        text = cells.clean(chunk.cells, column.slot, self.layout.missing)
        return cells.on_distinct(text, cells.plain_digits) if column.is_in(self.layout.whole_numbers) else text

    def _without_dropped(self, rows: pl.DataFrame, binding: Binding) -> pl.DataFrame:
        fields = binding.fields
        reasons = {
            "empty row": pl.col("is_empty"),
            "the header again": pl.col("is_header"),
            f"no student ({fields['student']})": pl.col("student").is_null(),
            f"no question ({fields.get('question') or fields['concepts']})": pl.col("question").is_null(),
            **{reason: found.value.fill_null(False) for reason, found in binding.drop.items()},
            f"no outcome (blank {fields['correct']})": pl.col("correct").is_null(),
        }
        kept = pl.repeat(True, len(rows), eager=True)
        for reason, test in reasons.items():
            dropped = rows.select(test).to_series() & kept
            tally(self.account.dropped, reason, rows, dropped)
            kept &= ~dropped
        return rows if kept.all() else rows.filter(kept)

    def _outcomes(self, rows: pl.DataFrame, binding: Binding, decimal_comma: bool) -> pl.Series:
        text, column = rows["correct"], repr(str(binding.fields["correct"]))
        score = cells.on_distinct(text, lambda values: cells.scores(values, decimal_comma, self.options.pass_mark))
        kind, rule = "outcomes", "Outcomes are 1/0, true/false, yes/no or correct/incorrect."
        if self.options.pass_mark is not None:
            kind, rule = "scores", "With a pass mark, scores must be numbers."
        fix = (
            f"{rule} A blank cell drops the row. Mend or blank them, or choose another column with"
            f" {setting('map', 'correct=COLUMN')}."
        )
        cells.refuse(rows, text, score.is_null(), f"The column {column} holds values that are not {kind}", fix)
        fix = f"If they are scores, say which is the least correct one with {setting('pass_mark', 'SCORE')}."
        cells.refuse(rows, text, ~score.is_between(0, 1), f"The column {column} holds numbers outside 0 to 1", fix)
        tally(self.account.noted, "partial credit, taken as not correct", rows, score.is_between(0, 1, closed="none"))
        return (score == 1).cast(pl.Int8)


def stand_in(concepts: pl.Expr) -> pl.Expr:
    """The question, in a log that names none."""
    return pl.when(concepts != "").then(concepts.str.replace_all(BETWEEN, "|", literal=True))
