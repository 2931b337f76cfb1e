"""Models that users have stored must go on predicting what they did.

stored/format_N has tiny models trained on simulated students, a history, and their predictions of it. Never remake one:
raise FORMAT_VERSION, migrate in `SavedModel.load`, and add a folder for the new format.
"""

from pathlib import Path

import polars as pl
import pytest

from ktflow.kt_models.tracer.saved import FORMAT_VERSION
from ktflow.kt_models.tracer.tracer import Tracer

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_model_of_each_format_predicts_what_it_did(version):
    folder = STORED / f"format_{version}"
    history = pl.read_csv(folder / "history.csv")
    for expected in pl.read_csv(folder / "predictions.csv"):
        scored = Tracer.load(folder / expected.name).score(history)
        assert scored["p"].to_list() == pytest.approx(expected.to_list(), abs=1e-5), expected.name
