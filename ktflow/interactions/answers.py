"""Makes the table from whole students' rows: settles their spelling, orders them, merges and bundles them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import cells, limits
from ktflow.interactions.account import ROW, Account
from ktflow.interactions.bundles import with_bundles
from ktflow.interactions.conventions import Conventions
from ktflow.interactions.fields import ORDER_KEYS, stand_in_question
from ktflow.interactions.neighbours import Neighbours, runs
from ktflow.interactions.options import setting
from ktflow.interactions.order import Order, ordered
from ktflow.interactions.repeats import first_rows, merged
from ktflow.interactions.table import JOINER, OPTIONAL_COLUMNS


@dataclass(frozen=True)
class LogFacts:
    """What the rules must know about the whole log."""

    has_questions: bool
    extras: dict[str, str]  # another column's name among the rows -> its name in the table
    comparable: tuple[str, ...] = ()  # those extras that every file has
    order_is_unique: bool = False
    order: Order = field(default_factory=Order)
    conventions: Conventions = field(default_factory=Conventions)


def to_interactions(rows: pl.DataFrame, log: LogFacts, account: Account) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The table of rows that are read and `respelt`, and the `interaction` that each ROW became."""
    pairs, became = to_answers(rows, log, account)
    rows = with_bundles(pairs, log.conventions, log.has_questions, account)
    problem = f"A question has more concepts than the limit of {limits.CONCEPTS_A_QUESTION}"
    too_many = rows["concepts"].str.count_matches(JOINER, literal=True) >= limits.CONCEPTS_A_QUESTION
    fix = f"Check that the right column holds the concepts: {setting('map', 'concepts=COLUMN')}."
    cells.refuse(rows, rows["question"], too_many, problem, fix)
    position = np.arange(len(rows)) - np.flatnonzero(~pairs.student)[runs(pairs.student)]
    table = rows.select(
        "student",
        pl.Series("position", position.astype(np.int32)),
        "question",
        cells.as_list(pl.col("concepts")).alias("concepts"),
        "correct",
        *(pl.col(name).cast(kind) for name, kind in OPTIONAL_COLUMNS.items() if name in rows),
        *(pl.col(slot).alias(name) for slot, name in log.extras.items()),
    )
    return table, became


def to_answers(rows: pl.DataFrame, log: LogFacts, account: Account) -> tuple[Neighbours, pl.DataFrame]:
    """A row an answer, in order, and the `interaction` that each ROW became."""
    rows = ordered(rows, log.order, account)
    pairs = Neighbours(rows, log.order.keys, log.conventions)
    if log.order_is_unique and log.order.by_id:
        _check_positions(rows.filter(pairs.placed & (pairs.tied | np.roll(pairs.tied, -1))))
    answer_id = next((slot for slot, name in log.extras.items() if name == log.conventions.answer_id), None)
    first = first_rows(pairs, log.conventions, log.has_questions, log.comparable, answer_id)
    kept = first == np.arange(len(rows))
    if not kept.all():
        answers = merged(rows, first, account)
        if not log.has_questions:
            answers = answers.with_columns(question=pl.coalesce(stand_in_question(), "question"))
        pairs = Neighbours(answers, log.order.keys, log.conventions)
    return pairs, pl.DataFrame({ROW: rows[ROW], "interaction": np.cumsum(kept)[first] - 1})


def number_answers(entries: Iterable[tuple[str, ...]]) -> Iterator[int]:
    """For sequence files, whose entries are a concept and then the answer. They repeat an answer for each concept."""
    number, previous, concepts = 0, None, set[str]()
    for concept, *answer in entries:
        if answer != previous or concept in concepts:
            number, previous, concepts = number + 1, answer, set()
        concepts.add(concept)
        yield number


def _check_positions(suspects: pl.DataFrame) -> None:
    content = [name for name in ("question", "correct", "time") if name in suspects]
    clash = pl.struct(content).n_unique().over("student", *ORDER_KEYS) > 1
    if (clashes := suspects.select(clash).to_series()).any():
        raise UserError(
            "The column `position` was taken as the order, but a student has two answers at one position:"
            f" student {cells.example(suspects, suspects['student'], clashes)}.\n"
            f"If it means something else, say so with {setting('context', 'position')}."
        )
