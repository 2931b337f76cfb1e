"""Which concepts each student needs to work on, in order, and why."""

import polars as pl

from ktflow.kt_models.tracer.concept_order import ConceptOrder
from ktflow.kt_models.tracer.pool import NO_CONCEPT, Pool

FAILING_RUN = 3  # wrong answers in a row, after which a student steps back
EASIER = 0.05  # of mastery, above that of the failed concept
RECENT_CONCEPTS = 3  # whose usual successors come next

# The more pressing come first.
REASONS = {
    "easier": "easier ground after several wrong answers",
    "learning": "still learning this concept",
    "fading": "mastered before, and fading",
    "next": "students usually take this concept next",
    "start": "students usually start here",
    "untried": "a concept not started yet",
    "untagged": "near the target chance",
    "failing": "try again after several wrong answers",
}
NEED = pl.Enum(list(REASONS))


def rank_needs(history: pl.DataFrame, mastery: pl.DataFrame, order: ConceptOrder, pool: Pool) -> pl.DataFrame:
    """`student`, `concept`, `mastery`, `need`, and the concept's `rank` for that student. Mastered ones are left out.

    `mastery` has `ago`: how many answers have followed the last one on the concept.
    """
    mastery = _with_failures(history, mastery).join(
        _usual_steps(mastery, order), on=["student", "concept"], how="left", maintain_order="left"
    )
    status = pl.col("status")
    need = (
        pl.when(pl.col("concept") == NO_CONCEPT)
        .then(pl.lit("untagged"))
        .when("failed")
        .then(pl.lit("failing"))
        .when(pl.col("mastery") > pl.col("failed_at") + EASIER)
        .then(pl.lit("easier"))
        .when(status.is_in(["learning", "fading"]))
        .then(status)
        .when(status == "mastered")
        .then(None)
        .when(pl.col("follows") > 0)
        .then(pl.lit("next"))
        .when(pl.max("attempts").over("student") == 0)
        .then(pl.lit("start"))
        .otherwise(pl.lit("untried"))
    )
    needs = pool.with_questions(mastery.with_columns(need=need.cast(NEED)).drop_nulls("need"))
    is_failing = pl.col("failed_at").is_not_null()
    ranked = needs.sort(
        "student",
        "need",
        -pl.when(pl.col("need") == "easier").then("leads_in"),
        -pl.when(is_failing).then("mastery"),
        "ago",
        -pl.col("follows"),
        pl.col("concept").replace_strict(order.early, range(len(order.early)), default=None, return_dtype=pl.Int64),
        "concept",
        nulls_last=True,
    )
    return ranked.select("student", "concept", "mastery", "need", rank=pl.int_range(pl.len()).over("student"))


def _with_failures(history: pl.DataFrame, mastery: pl.DataFrame) -> pl.DataFrame:
    """For a student who keeps failing: the concepts just `failed`, and `failed_at`, the least mastery among them."""
    last = history.group_by("student").agg(wrong=(pl.col("correct").tail(FAILING_RUN) == 0).sum())
    is_failing = pl.col("student").is_in(last.filter(wrong=FAILING_RUN)["student"].implode())
    mastery = mastery.with_columns(failed=(is_failing & (pl.col("ago") < FAILING_RUN)).fill_null(False))
    return mastery.with_columns(failed_at=pl.col("mastery").filter("failed").min().over("student"))


def _usual_steps(mastery: pl.DataFrame, order: ConceptOrder) -> pl.DataFrame:
    """How usually each `concept` `follows` a student's recent ones, and `leads_in` to their latest."""
    met = mastery.drop_nulls("ago").sort("ago", "concept")
    recent = met.filter(pl.int_range(pl.len()).over("student") < RECENT_CONCEPTS)
    follows = recent.select("student", before="concept").join(order.step_table, on="before")
    leads_in = met.filter(ago=0).select("student", after="concept").join(order.step_table, on="after")
    both = [
        follows.select("student", concept="after", follows="share"),
        leads_in.select("student", concept="before", leads_in="share"),
    ]
    return pl.concat(both, how="diagonal").group_by("student", "concept").max()
