from dataclasses import asdict

import numpy as np
import polars as pl
import pytest

from ktflow.kt_models.training.job import load_corpus
from ktflow.tasks.screen import screen_features
from ktflow.tasks.simulate import simulate
from ktflow.workspace.stages import ScreenParams

NOISE = {"scroll_depth", "device", "request_id", "ticket", "session", "row_number"}


def screened(make_run, log, out, params, **options):
    run = make_run(log, models=(), **options)
    screen_features(run.root / "features", out, **asdict(params))
    return pl.read_csv(out / "ranking.csv"), load_corpus(run.root / "features", out, run.root / "graph")


@pytest.mark.parametrize("seed", [0, 1])
def test_signal_is_kept_and_noise_is_dropped_however_many_values_it_has(make_run, tmp_path, seed):
    log, rng = simulate(300, seed).log, np.random.default_rng(seed)
    log = log.with_columns(
        ticket="t" + pl.Series(rng.integers(3000, size=len(log))).cast(pl.String),
        session=pl.col("student").rank("dense") * 1000 + pl.int_range(pl.len()).over("student") // 20,
        row_number=rng.permutation(len(log)),
    )
    ranking, corpus = screened(make_run, log, tmp_path / "out", ScreenParams(), context=["device", "ticket", "session"])
    assert {"hint_count", "response_time"} <= set(corpus.screening.groups)
    assert not NOISE & set(corpus.screening.groups)
    assert {"ticket", "session", "row_number"} <= set(ranking["feature"])
    assert ranking["importance"].is_sorted(descending=True)
    assert ranking.filter(feature="hint_count")["negative"].item() < 0  # hints on wrong answers bode ill


def test_a_log_without_extra_columns_keeps_the_top_k_as_uncorrelated_components(make_run, school_log, tmp_path):
    plain = school_log.select("student", "question", "concepts", "correct")
    ranking, corpus = screened(make_run, plain, tmp_path / "out", ScreenParams(top_k=1, trees=10), context=[])
    assert corpus.screening.groups == ranking.filter("kept")["feature"].to_list() == [ranking["feature"][0]]
    assert {corpus.features[column].group for column in corpus.screening.columns} == set(corpus.screening.groups)
    products = np.transpose(corpus.screening.weights) @ corpus.screening.weights
    np.testing.assert_allclose(products, np.diag(products.diagonal()), atol=1e-6)
