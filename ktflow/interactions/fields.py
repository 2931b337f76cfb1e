"""Which rows are answers, and what each field of an answer is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from ktflow.interactions import cells
from ktflow.interactions.account import Account, tally
from ktflow.interactions.options import setting
from ktflow.interactions.table import JOINER
from ktflow.interactions.times import TimeReader

ORDER_KEYS = ("order", "order text")


def with_concepts(rows: pl.DataFrame, split: Callable[[str], list[str]] = cells.split_on_bars) -> pl.DataFrame:
    """Turns `concepts` into sets, which also stand in for the questions of a log that names none."""
    rows = rows.with_columns(concepts=cells.concept_sets(rows["concepts"], split) if "concepts" in rows else pl.lit(""))
    return rows if "question" in rows else rows.with_columns(question=stand_in_question())


def stand_in_question() -> pl.Expr:
    concepts = pl.col("concepts")
    return pl.when(concepts != "").then(concepts.str.replace_all(JOINER, "|", literal=True))


@dataclass(frozen=True)
class FieldRules:
    """Rows have a cleaned column for each field, under the field's name, and `LINE`."""

    account: Account
    times: TimeReader
    pass_mark: float | None = None

    def answers(
        self, rows: pl.DataFrame, columns: Mapping[str, object], drop: Mapping[str, pl.Expr], decimal_comma: bool
    ) -> pl.DataFrame:
        """Drops what is no answer, also for the reasons in `drop`, and gives the fields their types.

        `columns` has each field's source, for messages. Times come in each order of day and month.
        """
        rows = rows.with_columns(cells.with_values(rows["correct"]))
        reasons = {
            f"no student ({columns.get('student')})": pl.col("student").is_null(),
            f"no question ({columns.get('question') or columns['concepts']})": pl.col("question").is_null(),
            **drop,
            f"no outcome (blank {columns['correct']})": pl.col("correct").is_null(),
        }
        rows = self.without(rows, reasons)
        for name in ("student", "question", "order"):
            if name in rows:
                cells.refuse_rounded(rows, rows[name], f"{name} ids")
        typed = {"correct": self._outcomes(rows, repr(str(columns["correct"])), decimal_comma)}
        if "order" in rows:
            keys = cells.order_keys(rows, cells.with_values(rows["order"]), decimal_comma)
            typed.update(zip(ORDER_KEYS, keys, strict=True))
        if "time" in rows:
            typed.update(self.times.read(rows, rows["time"]).items())
        if "split" in rows:
            typed["split"] = cells.sides(rows, cells.with_values(rows["split"]))
        return rows.with_columns(**typed)

    def without(self, rows: pl.DataFrame, reasons: Mapping[str, pl.Expr]) -> pl.DataFrame:
        """Each dropped row is counted under the first reason that holds for it."""
        if rows.select(pl.any_horizontal(reasons.values()).any()).item():
            for reason, test in reasons.items():
                dropped = rows.select(test.fill_null(False)).to_series()
                tally(self.account.dropped, reason, rows, dropped)
                rows = rows.filter(~dropped)
        return rows

    def _outcomes(self, rows: pl.DataFrame, column: str, decimal_comma: bool) -> pl.Series:
        text = rows["correct"]
        score = cells.on_distinct(text, lambda values: cells.scores(values, decimal_comma, self.pass_mark))
        kind, rule = "outcomes", "Outcomes are 1/0, true/false, yes/no or correct/incorrect."
        if self.pass_mark is not None:
            kind, rule = "scores", "With a pass mark, scores must be numbers."
        fix = (
            f"{rule} A blank cell drops the row. Mend or blank them, or choose another column with"
            f" {setting('map', 'correct=COLUMN')}."
        )
        cells.refuse(rows, text, score.is_null(), f"The column {column} holds values that are not {kind}", fix)
        fix = (
            "If they are codes, such as one for a question that was not reached, blank them. If they are scores, say"
            f" which is the least correct one with {setting('pass_mark', 'SCORE')}."
        )
        cells.refuse(rows, text, ~score.is_between(0, 1), f"The column {column} holds numbers outside 0 to 1", fix)
        tally(self.account.noted, "partial credit, taken as not correct", rows, score.is_between(0, 1, closed="none"))
        return (score == 1).cast(pl.Int8)
