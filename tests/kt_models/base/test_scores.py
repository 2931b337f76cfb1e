import numpy as np
import pytest

from ktflow.kt_models.base.scores import fit_calibration, sigmoid


def test_an_overconfident_network_is_corrected():
    rng = np.random.default_rng(0)
    truth = rng.normal(0.5, 1.5, 100_000)
    fitted = fit_calibration(2 * truth + 1, rng.random(len(truth)) < sigmoid(truth))
    assert (fitted.slope, fitted.intercept) == pytest.approx((0.5, -0.5), abs=0.03)


@pytest.mark.parametrize("answers", [0, 5])
def test_a_handful_of_answers_changes_little(answers):
    fitted = fit_calibration(np.ones(answers), np.zeros(answers))
    assert (fitted.slope, fitted.intercept) == pytest.approx((1, 0), abs=0.1)
