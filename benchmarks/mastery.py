"""Prints the tables of docs/accuracy.md on mastery, for workspaces in which `kt run` has finished on a real log.

python benchmarks/mastery.py WORKSPACE... [--model fused] [--side test]
"""

from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl
import typer
from bkt import bkt_mastery
from held_out import answers_of, trained_model
from scipy.stats import binom

from ktflow import Tracer
from ktflow.kt_models import evaluation
from ktflow.kt_models.base.scores import auc, logit, sigmoid
from ktflow.kt_models.tracer.mastery.model import COVERAGE
from ktflow.registry.markdown import table

SEQUENCE = ("student", "concept")
LEAST_ANSWERS, AWAY = 3, 20  # on the concept before leaving it, and on others before the return
FOLLOWING = 10  # answers from the return on, at most, that an interval is checked against
BLOCK, CASES = 10, 300


def by_concept(answers: pl.DataFrame) -> pl.DataFrame:
    return answers.select("student", "position", "correct", concept="concepts").explode("concept").drop_nulls()


def returns(train: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """The last answer before each return, with the yardsticks' mastery then, and the outcomes that followed."""
    pairs, correct = by_concept(answers), pl.col("correct")
    later = [correct.shift(-step).over(SEQUENCE) for step in range(1, FOLLOWING + 1)]
    return pairs.with_columns(
        bkt=bkt_mastery(by_concept(train), pairs),
        running_mean=(correct.cum_sum() / correct.cum_count()).over(SEQUENCE),
        answers=correct.cum_count().over(SEQUENCE),
        away=(pl.col("position").shift(-1) - pl.col("position") - 1).over(SEQUENCE),
        correct=later[0],
        following=pl.concat_list(later).list.drop_nulls(),
    ).filter(pl.col("answers") >= LEAST_ANSWERS, pl.col("away") > AWAY)


def with_mastery(tracer: Tracer, answers: pl.DataFrame, cases: pl.DataFrame, last: int | None = None) -> pl.DataFrame:
    """Asks for each case's `concept` with its student's history up to its `position`, as a caller would.

    `last` replaces the outcome of that answer.
    """
    found = []
    for some in cases.with_row_index("case").iter_slices(CASES):
        rows = some.select("case", "student", end="position").join(answers, on="student", maintain_order="left_right")
        rows = rows.filter(pl.col("position") <= pl.col("end")).with_columns(student=pl.col("case").cast(pl.String))
        if last is not None:
            rows = rows.with_columns(correct=pl.when(position=pl.col("end")).then(last).otherwise("correct"))
        mastery = tracer.mastery(rows).rename({"student": "case"}).cast({"case": pl.UInt32})
        found.append(some.join(mastery, on=["case", "concept"], maintain_order="left"))
    return pl.concat(found)


def coverage(cases: pl.DataFrame, width: float = 1) -> float:
    """How often the number of right answers that followed lies in the middle 90% of what the interval implies.

    The true chance cannot be seen, so the check allows for the luck of a few answers. Ties are counted in part.
    """
    low, high = (logit(cases[name].to_numpy())[:, None] for name in ("low", "high"))
    normal = np.array([NormalDist().inv_cdf(share) for share in np.linspace(0.01, 0.99, 50)])
    p = sigmoid((low + high) / 2 + width * (high - low) / 2 * normal / NormalDist().inv_cdf((1 + COVERAGE) / 2))
    right, tried = (
        count.to_numpy()[:, None].astype(int)
        for count in (cases["following"].list.sum(), cases["following"].list.len())
    )
    below, up_to = (binom.cdf(count, tried, p).mean(1) for count in (right - 1, right))
    inside = np.minimum(up_to, (1 + COVERAGE) / 2) - np.maximum(below, (1 - COVERAGE) / 2)
    return float(np.mean(inside.clip(0) / (up_to - below + 1e-12)))


def blocks(tracer: Tracer, answers: pl.DataFrame) -> tuple[float, float, float]:
    """Ten right on A, ten wrong on B. The worst of random pairs: what a swap moves, A's lead, and what B costs A."""
    single = answers.filter(pl.col("concepts").list.len() == 1).select(
        "question", concept=pl.col("concepts").list.first()
    )
    pools = [pool for pool in single.partition_by("concept") if len(pool) >= 10 * BLOCK]
    random, found = np.random.default_rng(0), []
    for case in range(CASES // 3):
        a, b = (
            pools[index].sample(BLOCK, seed=case).with_columns(correct=correct, concepts="concept")
            for index, correct in zip(random.choice(len(pools), 2, replace=False), (1, 0), strict=True)
        )
        first, swapped, alone = (
            dict(tracer.mastery(pl.concat(parts)).select("concept", "mastery").rows())
            for parts in ([a, b], [b, a], [a])
        )
        a, b = a["concept"][0], b["concept"][0]
        moved = max(abs(first[name] - swapped[name]) for name in (a, b))
        found.append((moved, min(first[a] - first[b], swapped[a] - swapped[b]), alone[a] - first[a]))
    moved, lead, cost = np.array(found).T
    return moved.max(), lead.min(), cost.max()


def wrong_way(tracer: Tracer, answers: pl.DataFrame) -> int:
    """Of random answers, each made right and then wrong: those that move their concept's mastery the wrong way."""
    cases = by_concept(answers).filter(pl.col("position") > 0).sample(CASES, seed=0)
    before = with_mastery(tracer, answers, cases.with_columns(pl.col("position") - 1))
    right, wrong = (with_mastery(tracer, answers, cases, last).join(before, on="case") for last in (1, 0))
    return int((right["mastery"] < right["mastery_right"]).sum() + (wrong["mastery"] > wrong["mastery_right"]).sum())


def measure(workspace: Path, model: str, side: str) -> dict[str, str]:
    tracer, answers = trained_model(workspace, model), answers_of(workspace, side)
    cases = with_mastery(tracer, answers, returns(answers_of(workspace, "train"), answers))
    areas = {
        name: auc(cases["correct"].to_numpy(), cases[name].to_numpy()) for name in ("running_mean", "bkt", "mastery")
    }
    moved, lead, cost = blocks(tracer, answers)
    return {
        "Returns": f"{len(cases):,}",
        "AUC of the running mean": f"{areas['running_mean']:.3f}",
        "AUC of BKT with forgetting": f"{areas['bkt']:.3f}",
        "AUC of mastery": f"{areas['mastery']:.3f}",
        "Its calibration error": f"{evaluation.measure(cases.with_columns(p='mastery'))['ece']:.3f}",
        "Coverage of its 90% interval": f"{coverage(cases):.3f}",
        "The same with no width": f"{coverage(cases, 0):.3f}",
        "Blocks: most that a swap moves": f"{moved:.3f}",
        "Blocks: least lead of A": f"{lead:.3f}",
        "Blocks: most that B costs A": f"{cost:.3f}",
        f"Moves the wrong way, in {2 * CASES}": str(wrong_way(tracer, answers)),
    }


def main(workspaces: list[Path], model: str = "fused", side: str = "test") -> None:
    results = [measure(workspace, model, side) for workspace in workspaces]
    rows = [[name, *(result[name] for result in results)] for name in results[0]]
    print(table(["", *(workspace.resolve().name for workspace in workspaces)], rows))


if __name__ == "__main__":
    typer.run(main)
