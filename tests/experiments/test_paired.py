import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ktflow.experiments.paired import bootstrap_test, holm
from ktflow.kt_models.base.scores import auc, sigmoid
from ktflow.kt_models.evaluation import resampled_auc


def test_holm_on_a_worked_example():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.floats(0, 1), max_size=8), st.floats(0.001, 0.999))
def test_holm_rejects_what_the_step_down_procedure_rejects(p, level):
    rejected = []
    for rank, value in enumerate(sorted(p)):
        if value * (len(p) - rank) > level:
            break
        rejected.append(value)
    assert sorted(np.array(p)[holm(np.array(p)) <= level]) == rejected


def p_value(seed, second_noise):
    """Two models, each of which misjudges a student in all their answers alike."""
    rng, student = np.random.default_rng(seed), np.repeat(np.arange(60), 30)
    truth = rng.normal(size=60)[student] + rng.normal(size=len(student))
    correct = (rng.random(len(student)) < sigmoid(truth)).astype(np.int8)
    scores = [truth + noise * rng.normal(size=60)[student] for noise in (1, second_noise)]
    one, other = (resampled_auc(pl.DataFrame({"student": student, "correct": correct, "p": p}), 200) for p in scores)
    return bootstrap_test(auc(correct, scores[0]) - auc(correct, scores[1]), one - other)["p"]


def test_equal_models_are_seldom_told_apart_and_unequal_ones_are():
    assert 1 <= sum(p_value(seed, 1) < 0.1 for seed in range(60)) <= 12
    assert p_value(0, 5) == 1 / 201


def test_a_model_does_not_differ_from_itself():
    assert bootstrap_test(0.0, np.zeros(100)) == {"low": 0, "high": 0, "p": 1}
