"""Chooses questions near a target chance of success, on the concepts that each student needs."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.tracer.needs import REASONS
from ktflow.kt_models.tracer.pool import NO_CONCEPT, Pool

NEAR, FITTING = 0.07, 0.2  # distances from the target: what is preferred, and the most that is offered
JUST_SEEN, REST = 10, timedelta(days=1)  # a question is not offered within so many answers, unless so much time passed
MISSED_LATELY = 100  # answers, after which a question that was only ever missed counts as new
STRUGGLING = 0.3  # the share of wrong answers among those just seen
AT_FIRST = 2  # questions of one concept, before each other concept has had its turn
# The model is asked about this many questions of a concept. If too few are near, it is asked about more.
ASKED, WIDER_CONCEPTS, WIDER_QUESTIONS = 10, 50, 600
MOST_NEEDED = 3  # concepts, of which it is asked about twice as many
EASIEST = "the easiest question left, though harder than the target"


class ShortListWarning(UserWarning):
    """Too few questions fit."""


def shortfall(count: int) -> str:
    return (
        f"Fewer than {count} questions fit: the others are too easy or too hard, were just seen, "
        "are on mastered concepts, or were left out."
        if count > 1
        else "No question fits: each is too easy or too hard, was just seen, is on a mastered concept, or was left out."
    )


@dataclass(frozen=True)
class Recommender:
    pool: Pool
    count: int
    target: float
    repeats: bool  # the log has no questions, so each concept stands for many and needs no rest

    def __call__(
        self, history: pl.DataFrame, needs: pl.DataFrame, at: datetime | None, ask: Callable[[pl.DataFrame], Array]
    ) -> pl.DataFrame:
        """`ask` gives the `p` of each row's `student` and `question`."""
        history = history.with_columns(ago=(pl.max("position") - pl.col("position")).over("student"))
        seen = self._seen(history, at)

        def asked(concepts: pl.DataFrame, budget: int) -> pl.DataFrame:
            offers = self._sample(concepts, seen, budget)
            distinct = offers.select("student", "question", "concepts").unique(
                ["student", "question"], maintain_order=True
            )
            p = distinct.select("student", "question", p=ask(distinct))
            offers = offers.join(p, on=["student", "question"], maintain_order="left")
            return offers.with_columns(distance=(pl.col("p") - self.target).abs())

        concepts = self.count + 2
        first = self._best(asked(needs.filter(pl.col("rank") < concepts), ASKED * concepts))
        is_content = (pl.len() == self.count) & (pl.median("distance") <= NEAR) & ~pl.col("seen").any()
        first = first.filter(is_content.over("student"))
        others = needs.join(first, on="student", how="anti").filter(pl.col("rank") < max(concepts, WIDER_CONCEPTS))
        offers = asked(others, max(ASKED * concepts, WIDER_QUESTIONS))
        wider = self._best(offers)
        easiest = self._easiest(history, offers.join(wider.filter(~pl.col("seen")), on="student", how="anti"))
        chosen = pl.concat([first, easiest, wider]).unique(["student", "question"], keep="first", maintain_order=True)
        chosen = chosen.filter(pl.int_range(pl.len()).over("student") < self.count)
        why = pl.col("need").replace_strict(REASONS, return_dtype=pl.String)
        why = pl.when(pl.col("distance") > FITTING).then(pl.lit(EASIEST)).otherwise(why)
        return chosen.select(
            "student",
            "question",
            pl.col("concept").replace(NO_CONCEPT, None),
            pl.when(pl.col("concept") != NO_CONCEPT).then("mastery"),
            "p",
            reason=pl.when("seen").then(why + "; seen before").otherwise(why),
        )

    def _seen(self, history: pl.DataFrame, at: datetime | None) -> pl.DataFrame:
        """Whether each question that a student has answered is `resting`, and whether it counts as `seen`."""
        resting = pl.col("ago") < JUST_SEEN
        if at and "time" in history:
            resting &= (at - pl.col("time") < REST).fill_null(True)
        seen = (pl.col("ago") < MISSED_LATELY) | (pl.col("correct") == 1)
        answers = history.clear() if self.repeats else history
        return answers.group_by("student", "question").agg(resting=resting.any(), seen=seen.any())

    def _sample(self, concepts: pl.DataFrame, seen: pl.DataFrame, budget: int) -> pl.DataFrame:
        """About `budget` questions a student, and as many that they have seen: evenly from hard to easy."""
        share = (budget // pl.len().over("student")).clip(ASKED)
        share *= 1 + (pl.col("rank") < MOST_NEEDED)
        offers = (
            self.pool.offers(concepts.with_columns(share=share))
            .join(seen, on=["student", "question"], how="left", maintain_order="left")
            .with_columns(pl.col("resting", "seen").fill_null(False))
            .filter(~pl.col("resting"))
        )
        step = pl.int_range(pl.len()) * (pl.col("share") - 1) // (pl.len().cast(pl.Int64) - 1).clip(1)
        return offers.filter(step.is_first_distinct().over("student", "rank", "seen"))

    def _best(self, offers: pl.DataFrame) -> pl.DataFrame:
        """Each student's list, in order."""
        distance, turn = pl.col("distance"), pl.int_range(pl.len()).over("student", "rank")
        fitting = (
            offers.filter(distance <= FITTING)
            # Rounded, so that the last digits of `p`, which vary with the other rows of a batch, decide nothing.
            .sort("seen", distance.round(3), "question", "rank")
            .unique(["student", "question"], keep="first", maintain_order=True)
            .with_columns(turn=turn, far=distance > NEAR)
            .sort("student", "seen", "far", pl.col("turn") // AT_FIRST, "need", "turn", "rank")
        )
        return fitting.filter(pl.int_range(pl.len()).over("student") < self.count).select(offers.columns)

    def _easiest(self, history: pl.DataFrame, offers: pl.DataFrame) -> pl.DataFrame:
        """One question for each struggling student, for whom all new ones are too hard."""
        lately = (
            history.filter(pl.col("ago") < JUST_SEEN).group_by("student").agg(wrong=(pl.col("correct") == 0).mean())
        )
        offers = offers.join(lately.filter(pl.col("wrong") >= STRUGGLING), on="student", how="semi")
        ranked = offers.filter(pl.col("p") < self.target).sort("seen", -pl.col("p").round(3), "question", "rank")
        return ranked.unique("student", keep="first", maintain_order=True)
