"""Do the new answers name students as the old ones did?"""

from datetime import datetime, timedelta
from os.path import commonprefix

import numpy as np
import polars as pl

from ktflow.interactions.changes import IS_NEW
from ktflow.interactions.dates import start_of_newest
from ktflow.kt_models.features.vocabulary import concept_key
from ktflow.tasks.guard.change import MIN_STUDENTS, NEARLY_ALL, Change
from ktflow.tasks.guard.outcomes import slope

BREAK = timedelta(days=7)  # after a longer one, a new term may have begun
FIRST_ANSWERS = 10  # that tell one history from another
PERIODS, RETURNING_SHARE = 10, 0.2
UNRELATED = 0.1  # a slope
CLEAR_EVIDENCE = 0.1  # the mean log of a likelihood ratio


def renumbered(change: Change) -> str | None:
    cause = _histories_moved(change) or _strangers_carry_on(change) or _abilities_shuffled(change)
    return cause and f"The student ids look renumbered: {cause}."


def _histories_moved(change: Change) -> str | None:
    if not change.gone:
        return None
    answer = pl.struct("position", "question", "correct", "^time$").hash() // FIRST_ANSWERS  # so that their sum fits
    then, now = (
        table.filter(pl.col("position") < FIRST_ANSWERS)
        .group_by("student")
        .agg(start=answer.sum())
        .collect(engine="streaming")
        for table in (change.old, change.table)
    )
    then = then.filter(pl.col("start").is_unique())
    moved = len(then.join(now, on=["student", "start"], how="anti").join(now, on="start", how="semi"))
    return f"the histories of {moved:,} students are now under other ids" if moved >= max(5, len(then) / 5) else None


def _strangers_carry_on(change: Change) -> str | None:
    """A new cohort starts where students start, after a break, or beside students who carry on.

    Renumbered students go on from where the known ones stopped, all of whom have vanished from one day to the next.
    """
    new = change.new
    students = new.group_by("student").agg(_topic(pl.col("concepts")).first(), pl.first("known_student"))
    strangers = students.filter(~pl.col("known_student"))
    if len(strangers) < max(MIN_STUDENTS, NEARLY_ALL * len(students)):
        return None
    is_end = (pl.col("position") == 0) | (pl.col("position").shift(-1, fill_value=0) == 0)
    ends = (
        change.old.filter(is_end)
        .select("student", "position", "^time$", _topic(concept_key()))
        .collect(engine="streaming")
    )
    starts, stops, were_expected = [ends.filter(position=0)], ends.filter(pl.col("position") > 0), False
    if change.dates is not None and "time" in new and new["time"].count():
        times = new["time"].drop_nulls().sort()
        last, first = start_of_newest(change.dates, 0.001), start_of_newest(times, 0.99)
        lately = pl.col("time") > last - 2 * BREAK
        if pair := _respelt(strangers["student"], stops.select("student", active=lately.fill_null(False))):
            example = f"student {pair[1][:60]!r} for student {pair[0][:60]!r}"
            return f"the active students come back under other spellings, such as {example}"
        if abs(first - last) > BREAK:
            return None
        starts, stops = [*starts, starts[0].filter(lately)], stops.filter(lately)
        period = max(start_of_newest(times, 0.01) - first, timedelta(days=1))
        were_expected = _always_returned(change, last, period) and not _score_as_beginners(change, lately)

    def chances(rows: pl.DataFrame) -> np.ndarray:
        counts = dict(rows["topic"].value_counts().iter_rows())
        return np.array([counts.get(name, 0) / (len(rows) + 5) + 0.01 for name in strangers["topic"]])

    # How much likelier each stranger's first topic is as a known student's last than as anyone's first.
    evidence = np.log(chances(stops) / np.max([chances(rows) for rows in starts], axis=0))
    error = evidence.std() / np.sqrt(len(evidence))
    least = -2 * CLEAR_EVIDENCE if were_expected else max(CLEAR_EVIDENCE, 2 * error)
    if len(stops) < MIN_STUDENTS or evidence.mean() <= least:
        return None
    return (
        f"{len(strangers):,} of the {len(students):,} students with new answers are unknown, such as "
        f"student {str(strangers['student'].min())[:60]!r}, and they go on from where the known ones stopped"
    )


def _respelt(strangers: pl.Series, known: pl.DataFrame) -> tuple[str, str] | None:
    """An example, if but for a prefix, a suffix or zeros the strangers are `active` students, and no others."""

    def core(ids: pl.Series) -> pl.Series:
        prefix, suffix = (commonprefix(text.to_list()) for text in (ids, ids.str.reverse()))  # noqa: RUF071
        return ids.str.strip_prefix(prefix).str.strip_suffix(suffix[::-1]).str.strip_chars_start("0")

    pairs = pl.DataFrame({"core": core(strangers), "stranger": strangers}).unique("core")
    matches = known.with_columns(core=core(known["student"])).join(pairs, on="core", how="left")
    active, others = (matches.filter(active=active)["stranger"].is_not_null().to_numpy() for active in (True, False))
    if active.sum() < MIN_STUDENTS / 2 or len(others) < MIN_STUDENTS or active.mean() < 10 * others.mean():
        return None
    return matches.filter("active").drop_nulls().sort("student").select("student", "stranger").row(0)


def _always_returned(change: Change, last: datetime, period: timedelta) -> bool:
    """Whether known students were a good part of those who answered in each of the last few periods of that length."""
    back = ((last - pl.col("time")) / period).floor().clip(0, PERIODS).alias("back")
    active = change.old.select("student", back).drop_nulls().unique().collect(engine="streaming")
    active = active.with_columns(known=pl.col("back") < pl.max("back").over("student"))
    shares = active.filter(pl.col("back") < pl.max("back")).group_by("back").agg(pl.mean("known"), pl.len())
    known = shares.filter(pl.col("len") >= MIN_STUDENTS)["known"]
    return len(known) > 0 and (known > RETURNING_SHARE).all()


def _score_as_beginners(change: Change, lately: pl.Expr) -> bool:
    """Whether the strangers' first answers are as often right as everyone's first were, where later ones differ."""
    is_early = pl.col("position") < FIRST_ANSWERS
    rates = change.old.select(
        pl.col("correct").filter(is_early).mean(), later=pl.col("correct").filter(lately, ~is_early).mean()
    )
    early, later = rates.collect(engine="streaming").fill_null(change.rate).row(0)
    found = change.new.filter(is_early)["correct"].to_numpy().mean()
    return bool(abs(early - later) > 0.05 and abs(found - early) < abs(found - later))


def _topic(concepts: pl.Expr) -> pl.Expr:
    return concepts.replace("", None).fill_null(pl.col("question")).alias("topic")


def _abilities_shuffled(change: Change) -> str | None:
    """While questions are as hard as they were, students who did well no longer do better than the others."""
    known = change.new.filter("known_student")
    if known["student"].n_unique() < 3 * MIN_STUDENTS or slope(known, "question_rate")[0] < 0.5:
        return None
    histories = change.histories.join(change.question_rates, on="question", maintain_order="left")
    histories = histories.with_columns(residual=pl.col("correct") - pl.col("question_rate"))

    def carried_over(rows: pl.DataFrame, is_later: pl.Expr) -> tuple[float, float]:
        earlier = pl.col("residual").filter(~is_later)
        rows = rows.with_columns(chance=change.rate + (earlier.sum() / (earlier.len() + 10)).over("student"))
        return slope(rows.filter(is_later.over("student")), "chance", "residual")

    usual, doubt = carried_over(histories.filter(~pl.col(IS_NEW)), 2 * pl.col("position") > pl.max("position"))
    found, error = carried_over(histories, pl.col(IS_NEW))
    least = min(usual - doubt, 1)
    if found < min(UNRELATED, least - 3.5 * error):
        return "those who did well before do no better than the others in the new answers"
    return None
