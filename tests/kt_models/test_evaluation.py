import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference

from ktflow.kt_models.base.scores import auc, sigmoid
from ktflow.kt_models.evaluation import paired_auc_difference, summarise


def scored_class(seed, students=60, answers=40):
    """Students differ in ability, which `p` does not know. So their answers are not independent."""
    rng, rows = np.random.default_rng(seed), students * answers
    known = np.repeat(rng.normal(0, 1, students), answers) + rng.normal(0, 0.3, rows)
    return pl.DataFrame(
        {
            "student": np.repeat(np.arange(students), answers),
            "position": np.tile(np.arange(answers), students),
            "correct": (rng.random(rows) < sigmoid(known + np.repeat(rng.normal(0, 1, students), answers))).astype(int),
            "p": sigmoid(known),
            "question_answers": rng.integers(20, size=rows),
            "rare_concept": rng.random(rows) < 0.3,
        }
    )


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 4))))
def test_auc_counts_ties_as_scikit_learn_does(pairs):
    correct, score = np.array([(0, 2), (1, 2), *pairs]).T
    assert auc(correct, score) == pytest.approx(reference.roc_auc_score(correct, score))


def test_the_summary_pools_all_but_first_answers():
    scored = scored_class(0)
    summary, later = summarise(scored), scored.filter(pl.col("position") > 0)
    correct, p = later["correct"], later["p"]
    bins = later.group_by((pl.col("p") * 10).floor()).agg(gap=(pl.col("p") - pl.col("correct")).sum().abs())
    expected = {
        "n": 60 * 39,
        "students": 60,
        "auc": reference.roc_auc_score(correct, p),
        "accuracy": reference.accuracy_score(correct, p >= 0.5),
        "rmse": reference.root_mean_squared_error(correct, p),
        "log_loss": reference.log_loss(correct, p),
        "ece": bins["gap"].sum() / len(later),
    }
    slices = {
        "rare_questions": pl.col("question_answers").is_in(range(1, 10)),
        "unseen_questions": pl.col("question_answers") == 0,
        "rare_concepts": pl.col("rare_concept"),
        "first_ten": pl.col("position") <= 9,
    }
    for name, chosen in slices.items():
        expected[f"auc_{name}"] = reference.roc_auc_score(*later.filter(chosen).select("correct", "p"))
    assert {name: summary[name] for name in expected} == pytest.approx(expected)


def test_the_interval_is_as_wide_as_auc_varies_between_classes():
    classes = [scored_class(seed) for seed in range(100)]
    spread = np.std([auc(scored["correct"].to_numpy(), scored["p"].to_numpy()) for scored in classes])
    widths = [summary["auc_high"] - summary["auc_low"] for summary in map(summarise, classes[:5])]
    assert np.mean(widths) == pytest.approx(2 * 1.96 * spread, rel=0.25)


def test_a_paired_interval_finds_a_small_loss_and_none_between_equals():
    scored = scored_class(0)
    p = scored["p"]
    _, low, _ = paired_auc_difference(scored, scored.with_columns(p + np.random.default_rng(0).normal(0, 0.15, len(p))))
    assert low > 0
    assert paired_auc_difference(scored, scored.with_columns(p / 2)) == (0, 0, 0)


def test_one_class_gives_no_auc_rather_than_nan():
    summary = summarise(scored_class(0).with_columns(correct=1))
    assert summary["auc"] is summary["auc_low"] is summary["auc_first_ten"] is None
