"""Do the new answers name questions and concepts as the old ones did?"""

import polars as pl

from ktflow.tasks.guard.change import MIN_STUDENTS, NEARLY_ALL, Change
from ktflow.tasks.guard.outcomes import slope

MIN_QUESTIONS = 20
SAME_RATE = 0.15  # of right answers


def concepts_gone(change: Change) -> str | None:
    """A day of new questions may lack concepts that will be added later, but known questions do not lose theirs."""
    tagged = change.tags.filter(pl.col("concepts") != "")
    usual = int(tagged["answers"].sum()) / int(change.tags["answers"].sum())
    for name, rows in change.batches():
        untagged = rows.filter(concepts="")
        lost = int(untagged["question"].is_in(tagged["question"].implode()).sum())
        all_new_ones = rows is change.new and min(usual, len(untagged) / len(rows)) > NEARLY_ALL
        if all_new_ones or min(usual, lost / len(rows)) > 0.5 > (1 - len(untagged) / len(rows)) / usual:
            return f"The concepts are gone: {len(untagged):,} of the {len(rows):,} {name} have none."
    return None


def renumbered(change: Change) -> str | None:
    cause = _bank_replaced(change) or _shuffled(change)
    return cause and f"The question ids look renumbered: {cause}."


def _bank_replaced(change: Change) -> str | None:
    """A new unit brings a few concepts' questions. Renumbering brings all concepts', as hard as they were before."""
    new, tags = change.new, change.tags
    unknown = new.filter(pl.col("question_rate").is_null())
    questions, bank = unknown["question"].n_unique(), len(change.question_rates)
    if len(unknown) < NEARLY_ALL * len(new) or questions < MIN_QUESTIONS or new["student"].n_unique() < MIN_STUDENTS:
        return None
    answered_once = int((tags.group_by("question").agg(pl.sum("answers"))["answers"] == 1).sum())
    usually_unknown = answered_once / int(tags["answers"].sum())  # Good and Turing's estimate
    concepts = tags.filter(pl.col("concepts") != "")["concepts"].unique()
    covered = unknown["concepts"].filter(unknown["concepts"].is_in(concepts.implode()))
    if 1 < len(concepts) < bank:
        is_broad = covered.n_unique() >= min(len(concepts) / 2, MIN_QUESTIONS) and 2 * len(covered) > len(unknown)
    else:  # the log has no concepts, or nothing else
        is_broad = 2 * questions >= bank
    if usually_unknown > 0.5 or not (is_broad and _as_hard_as_expected(new)):
        return None
    return (
        f"{len(unknown) / len(new):.0%} of the new answers are to unknown questions, such as "
        f"{unknown['question'][0]!r:.60}, which cover the same ground as the known ones"
    )


def _shuffled(change: Change) -> str | None:
    """Difficulty alone decides only in a log without concepts: questions do get rewritten from one year to the next."""
    known, old = change.new.drop_nulls("question_rate"), change.tags.filter(pl.col("concepts") != "")
    if known["question"].n_unique() < MIN_QUESTIONS:
        return None
    found, error = slope(known, "question_rate")
    if old.is_empty():
        is_unrelated = abs(found) < 0.25 and found + 4 * error < 0.7 and _as_hard_as_expected(known)
        return "those that were easy are no easier than the others in the new answers" if is_unrelated else None
    tagged = known.filter(*(pl.col(name).is_in(old[name].implode()) for name in ("question", "concepts")))
    swapped = tagged.join(old, on=["question", "concepts"], how="anti")
    if 2 * len(swapped) > len(known) and (found < 0.5 or error > 0.25):
        return f"{len(swapped) / len(known):.0%} of the new answers to known questions have other questions' concepts"
    return None


def _as_hard_as_expected(rows: pl.DataFrame) -> bool:
    return bool(abs((rows["correct"] - rows["expected"]).to_numpy().mean()) < SAME_RATE)
