"""The few plain sentences that open the report."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from ktflow.interactions.account import Account
from ktflow.kt_models.evaluation import caution, gather_scored, paired_auc_difference
from ktflow.system.frames import scan_parquet
from ktflow.tasks.analyse.flags import LEAST_STUDENTS
from ktflow.tasks.report.comparison import Result
from ktflow.tasks.report.tables import Analysis

WELL, FAIRLY = 0.02, 0.05  # calibration errors
NOTABLE_ERROR = 0.02  # the least that a group's whole interval lies from 0
NOTABLE_SHARE = 0.01  # of the log's rows
QUESTION_FLAGS = {
    "miskeyed": "that may have a wrong answer key",
    "changed": "that changed at some date",
    "other_concept": "that may be tagged with the wrong concept",
    "uninformative": "that strong students do no better on",
}


def findings(
    results: list[Result], predictions: Mapping[str, Path], account: Account, analysis: Analysis | None
) -> list[str]:
    attention = "; ".join(_attention(account, analysis, results[0].name))
    data = f"Look into: {attention}." if attention else "Nothing in the data stands out." * bool(analysis)
    if analysis and not (analysis.questions["students"] >= LEAST_STUDENTS).any():
        data = f"No question has the {LEAST_STUDENTS} students that it takes to check it. {data * bool(attention)}"
    return list(
        filter(
            None,
            [
                _winner(results, predictions),
                _calibration(results[0]),
                data,
                caution(int(results[0].test["students"] or 0)),
            ],
        )
    )


def _winner(results: list[Result], predictions: Mapping[str, Path]) -> str:
    best, auc = results[0], results[0].test["auc"]
    if auc is None:
        return "The test answers are too few, or all alike, to say how good a model is."
    if len(results) == 1:
        return (
            f"{best.name}, the only model of this run, has an AUC of {auc:.3f} on test students, where 0.5 is chance."
        )
    scored = (
        gather_scored(scan_parquet(predictions[result.name]).filter(split="test").drop("split", "question"))
        for result in results[:2]
    )
    lead, low, high = paired_auc_difference(*scored)
    verdict = "more than noise" if low > 0 or high < 0 else "within noise"
    return (
        f"{best.name} did best on validation students. On test students its AUC is {auc:.3f}, which is {abs(lead):.4f} "
        f"{'above' if lead >= 0 else 'below'} that of the next, {results[1].name}. That difference is {verdict} "
        f"(paired 95% interval {low:+.4f} to {high:+.4f})."
    )


def _calibration(best: Result) -> str:
    if (error := best.test["ece"]) is None:
        return ""
    degree = "well" if error < WELL else "fairly well" if error < FAIRLY else "poorly"
    return (
        f"{best.name} is {degree} calibrated: on average, its predicted chances are {100 * error:.1f} percentage "
        "points from how often such answers are right."
    )


def _attention(account: Account, analysis: Analysis | None, model: str) -> Iterator[str]:
    if analysis:
        for flag, words in QUESTION_FLAGS.items():
            yield from _counted(analysis.questions["flags"].str.contains(flag), "question", words)
        flat = analysis.concepts["flags"].str.contains("no_learning")
        yield from _counted(flat, "concept", "where practice does not help")
        off = (pl.col("mean_error_low") > NOTABLE_ERROR) | (pl.col("mean_error_high") < -NOTABLE_ERROR)
        misjudged = analysis.groups.filter(model=model).select(off).to_series()
        yield from _counted(misjudged, "group", "of students whose chances are misjudged")
    if account.rows_dropped > NOTABLE_SHARE * account.rows_read:
        yield f"{account.rows_dropped:,} of the log's {account.rows_read:,} rows, which were dropped"
    if NOTABLE_SHARE * account.interactions < account.untagged:
        yield f"{account.untagged:,} answers without a concept"


def _counted(chosen: pl.Series, noun: str, words: str) -> list[str]:
    count = int(chosen.sum())
    return [f"{count:,} {noun}{'s' * (count != 1)} {words}"] if count else []
