import json
from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ktflow.errors import UserError
from ktflow.interactions.dates import Periods
from tests.conftest import TINY


def test_it_writes_each_periods_figures_and_changes_nothing_else(workspace, kt_here):
    kept = {name: (workspace / name).read_bytes() for name in ("params.yaml", "dvc.lock", "mlflow.db")}
    printed = kt_here("backtest", "--periods", 2, "--set", "seed=3", "--workspace", workspace)
    result = json.loads((workspace / "reports/backtest.json").read_text())
    first, second = result["periods"]
    assert (first["trained"], second["trained"]) == ("afresh", "updated") and first["end"] == second["start"]
    assert first["frozen"] == first["updated"] and second["frozen"] != second["updated"]

    table = pl.read_parquet(workspace / "work/interactions.parquet")
    is_later = pl.col("time") >= datetime.fromisoformat(first["start"])
    later, earlier = table.filter(is_later, pl.col("position") > 0), table.filter(~is_later)
    overall = result["overall"]["updated"]
    assert len(earlier) == int(0.7 * len(table)) and overall["all"]["n"] == len(later)
    for name in ("student", "question"):
        assert overall[f"new_{name}s"]["n"] == (~later[name].is_in(earlier[name].implode())).sum()
    assert f"{overall['all']['auc']:.4f}" in printed and "SIMULATED" in printed
    assert f"{overall['all']['auc']:.4f} overall" in (workspace / "reports/backtest.html").read_text()
    assert {name: (workspace / name).read_bytes() for name in kept} == kept

    (workspace / "reports/backtest.json").write_text("mine")
    with pytest.raises(UserError, match=r"did not write.*backtest\.json"):
        kt_here("backtest", "--workspace", workspace)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda log: log.drop("time"), "needs dates"),
        (lambda log: log.with_columns(time=pl.int_range(pl.len())), "needs dates"),
        (lambda log: log.with_columns(time=pl.lit("2024-01-01")), "one time"),
        (
            lambda log: log.sort("student").with_columns(time=1.7e9 + pl.col("student").rle_id().clip(0, 1) * 1e6),
            "cannot be trained on",
        ),
    ],
)
def test_a_log_that_cannot_be_replayed_gets_a_clear_error(school_log, tmp_path, kt_here, spoil, message):
    spoil(school_log).write_parquet(tmp_path / "log.parquet")
    with pytest.raises(UserError, match=message):
        kt_here("backtest", "--data", tmp_path / "log.parquet", "--model", *TINY[1:], "--workspace", tmp_path / "new")
    assert not (tmp_path / "new/reports").exists()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(0, 2000), min_size=2, unique=True), st.integers(1, 40), st.sampled_from([None, 1, 7]))
def test_every_period_has_answers_and_some_come_before_the_first(hours, count, days):
    dates = pl.Series(sorted(datetime(2024, 1, 1) + timedelta(hours=hour) for hour in hours))
    starts = Periods(0.7, count, days).starts(dates)
    places = dates.search_sorted(pl.Series(starts), "left").to_list()
    assert places == sorted(set(places)) and places[0] > 0 and places[-1] < len(dates)
    if days == 1:
        assert len(starts) == dates[places[0] :].dt.date().n_unique()
    elif not days:
        assert len(starts) == min(count, len(dates) - places[0])
