"""Orders whole students' rows, and merges those that are one answer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions import cells, limits
from ktflow.interactions.account import FILE, Account, tally
from ktflow.interactions.fields import ORDER_KEYS
from ktflow.interactions.options import setting
from ktflow.interactions.table import JOINER, OPTIONAL_COLUMNS

ROW = "@row"  # counts through the whole log
_INDEX, _FIRST = "@index", "@first"  # a row's place, and that of the first row of the same answer
_MOMENT = "@moment"  # counts up wherever the question or the outcome changes


@dataclass(frozen=True)
class LogFacts:
    """What the rules must know about the whole log."""

    has_questions: bool
    extras: dict[str, str]  # a context or outcome column's name among the rows -> its name in the table
    comparable: tuple[str, ...] = ()  # those extras that every file has
    order_is_unique: bool = False


def to_interactions(rows: pl.DataFrame, log: LogFacts, account: Account) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The table of rows that `FieldRules` has read, and the `interaction` that each ROW became."""
    keys = list(ORDER_KEYS) if "order" in rows else ["time"] if "time" in rows else []
    ordered = _ordered(rows, keys, account)
    rows, interaction = _merged(ordered, keys, log, account)
    if "order" in keys and not log.has_questions and "bundle" not in rows:
        # These may be one answer with a row a concept, so none may be predicted from another.
        shares_order = pl.struct("student", *keys).is_duplicated() & ~_lacks(keys)
        rows = rows.with_columns(bundle=pl.when(shares_order).then(pl.concat_str(keys, ignore_nulls=True)))
    problem = f"A question has more concepts than the limit of {limits.CONCEPTS_A_QUESTION}"
    too_many = rows["concepts"].str.count_matches(JOINER, literal=True) >= limits.CONCEPTS_A_QUESTION
    fix = f"Check that the right column holds the concepts: {setting('map', 'concepts=COLUMN')}."
    cells.refuse(rows, rows["question"], too_many, problem, fix)
    index = pl.int_range(pl.len())
    student_start = pl.when(pl.col("student").ne_missing(pl.col("student").shift())).then(index).forward_fill()
    table = rows.select(
        "student",
        (index - student_start).cast(pl.Int32).alias("position"),
        "question",
        cells.as_list(pl.col("concepts")).alias("concepts"),
        "correct",
        *(pl.col(name).cast(kind) for name, kind in OPTIONAL_COLUMNS.items() if name in rows),
        *(pl.col(slot).alias(name) for slot, name in log.extras.items()),
    )
    return table, pl.DataFrame({ROW: ordered[ROW], "interaction": interaction})


def number_answers(entries: Iterable[tuple[str, ...]]) -> Iterator[int]:
    """For sequence files, whose entries are a concept and then the answer. They repeat an answer for each concept."""
    number, previous, concepts = 0, None, set[str]()
    for concept, *answer in entries:
        if answer != previous or concept in concepts:
            number, previous, concepts = number + 1, answer, set()
        concepts.add(concept)
        yield number


def _ordered(rows: pl.DataFrame, keys: list[str], account: Account) -> pl.DataFrame:
    unplaced = _lacks(keys)
    if not (keys and rows.select(unplaced.any()).item()):
        return rows.sort("student", *keys, ROW)
    rows = rows.sort(ROW)
    reason = f"no {keys[0]}, placed after the student's row before it"
    tally(account.noted, reason, rows, rows.select(unplaced).to_series())
    last_placed = pl.when(~unplaced).then(pl.struct(keys)).forward_fill().over("student")
    return rows.sort("student", *(last_placed.struct.field(key) for key in keys), ROW)


def _lacks(keys: list[str]) -> pl.Expr:
    return pl.all_horizontal(pl.col(key).is_null() for key in keys) if keys else pl.lit(True)


def _merged(rows: pl.DataFrame, keys: list[str], log: LogFacts, account: Account) -> tuple[pl.DataFrame, pl.Series]:
    interaction = pl.int_range(len(rows), eager=True)
    # Once ordered, the rows of one answer have equal keys, so only ties need a closer look.
    tied = pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in ("student", *keys))
    suspects = rows.with_row_index(_INDEX).filter(tied | tied.shift(-1) | _lacks(keys))
    if suspects.is_empty():
        return rows, interaction
    if log.order_is_unique:
        _check_positions(suspects)
    suspects = suspects.with_columns(pl.struct("question", "correct").rle_id().alias(_MOMENT))
    # One file with no order or time repeats nothing, so there only neighbours can be one answer.
    neighbours = [] if keys or account.files > 1 else [_MOMENT]
    suspects = suspects.filter(pl.len().over("student", "question", *keys, *neighbours) > 1)
    if suspects.is_empty():
        return rows, interaction
    suspects = _with_first_rows(suspects, log)
    later = pl.col(_INDEX) != pl.col(_FIRST)
    repeats = ~pl.struct(_FIRST, "concepts").is_first_distinct()
    differs = pl.col("correct") != pl.col("correct").first().over(_FIRST)
    for tallies, reason, chosen in (
        (account.merged, "a repeated row", later & repeats),
        (account.merged, "another concept of the same answer", later & ~repeats),
        (account.noted, "rows of one answer differ in outcome, and the first counts", differs),
    ):
        tally(tallies, reason, suspects, suspects.select(chosen).to_series())
    answers = suspects.group_by(_FIRST).agg(pl.col("concepts").str.join(JOINER))
    concepts = cells.concept_sets(answers["concepts"], lambda name: [name])
    rows = rows.with_columns(rows["concepts"].clone().scatter(answers[_FIRST], concepts))
    first = interaction.clone().scatter(suspects[_INDEX], suspects[_FIRST])
    kept = first == interaction
    return rows.filter(kept), kept.cum_sum().gather(first) - 1


def _with_first_rows(rows: pl.DataFrame, log: LogFacts) -> pl.DataFrame:
    """Adds _FIRST: by the order id where a row has one, else by what the row holds."""
    if "order" not in rows:
        return rows.with_columns(_first_by_content(rows, log))
    rows = rows.with_columns(pl.col(_INDEX).min().over("student", "question", *ORDER_KEYS).alias(_FIRST))
    unplaced = rows.filter(lacks := _lacks(list(ORDER_KEYS)))
    places = rows.select(lacks.arg_true()).to_series()
    return rows.with_columns(rows[_FIRST].clone().scatter(places, _first_by_content(unplaced, log)))


def _first_by_content(rows: pl.DataFrame, log: LogFacts) -> pl.Series:
    answer = ["student", "question", "correct", *(name for name in ("time", "bundle") if name in rows)]
    content = [*answer, "concepts", *log.comparable]
    # Equal rows in one file are two tries. The second in one file is the second in another that overlaps it.
    rows = rows.with_columns(nth=pl.int_range(pl.len()).over(*([FILE] if FILE in rows else []), *content))
    rows = rows.with_columns(pl.col(_INDEX, _MOMENT).first().over(*content, "nth"))
    # At one time, or next to each other if they have none, rows with different concepts are one answer. Their other
    # columns may differ, as a row's id or a count for its concept does.
    rows = rows.with_columns(pl.when(_lacks(["time"] if "time" in rows else [])).then(_MOMENT).alias(_MOMENT))
    rows = rows.with_columns(nth=pl.col(_INDEX).rank("dense").over(*answer, _MOMENT, "concepts"))
    return rows.select(pl.col(_INDEX).min().over(*answer, _MOMENT, "nth").alias(_FIRST)).to_series()


def _check_positions(suspects: pl.DataFrame) -> None:
    content = [name for name in ("question", "correct", "time") if name in suspects]
    clash = pl.struct(content).n_unique().over("student", *ORDER_KEYS) > 1
    if (clashes := suspects.select(clash & ~_lacks(list(ORDER_KEYS))).to_series()).any():
        raise UserError(
            "The column `position` was taken as the order, but a student has two answers at one position:"
            f" {cells.example(suspects, suspects['student'], clashes)}.\n"
            f"If it means something else, say so with {setting('context', 'position')}."
        )
