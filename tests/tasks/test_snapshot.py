import json

import polars as pl
import pytest

from ktflow.kt_models import dkt
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.stage import ingest
from ktflow.tasks.snapshot import take_snapshot
from ktflow.tasks.split import split_students

KEPT = ("kept table", "kept split", "decision")
DRIFTED = {"n": 2000, "auc": 0.6, "auc_high": 0.62, "expected": 0.75}


@pytest.fixture
def night(tmp_path):
    """Returns the decision and the number of answers in the snapshot."""

    def run(log, recipe="first", fold=0, overruled=False, last_model=None):
        log.write_parquet(tmp_path / "log.parquet")
        ingest(tmp_path / "log.parquet", table := tmp_path / "table.parquet", LogOptions())
        split_students(table, tmp_path / "split", fold)
        (tmp_path / "accepted").write_text(json.dumps({"overruled": overruled, "last_model": last_model}))
        files = [tmp_path / name for name in ("split", "accepted", *KEPT, *(f"new {name}" for name in KEPT))]
        take_snapshot(table, *files, {"seed": recipe}, ["dkt"], max_growth=0.5, max_changed=0.05, max_drift=0.05)
        for name in KEPT:
            (tmp_path / f"new {name}").replace(tmp_path / name)
        made = json.loads((tmp_path / "decision").read_text())
        return made["updated"], made["why"], len(pl.read_parquet(tmp_path / "kept table"))

    return run


@pytest.fixture(scope="module")
def log(school_log):
    return school_log.select("student", "question", "concepts", "correct", "time").sort("time")


def test_growth_adds_up_from_the_last_full_training(night, log):
    assert night(log[:2000]) == (False, "this is the first run", 2000)
    for rows in (2400, 2999, 2999):
        updated, why, kept = night(log[:rows])
        assert (updated, kept) == (True, 2000) and f"{rows - 2000} are new and 0 are gone" in why
    updated, why, kept = night(log[:3000])
    assert (updated, kept) == (False, 3000) and "max_growth" in why


@pytest.mark.parametrize(("corrected", "updated"), [(100, True), (101, False)])
def test_corrected_answers_count_as_gone(night, log, corrected, updated):
    night(log[:2000])
    mended = log[:corrected].with_columns(correct=1 - pl.col("correct"))
    assert night(pl.concat([mended, log[corrected:2000]]))[0] == updated


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"recipe": "second"}, "a change in seed"),
        ({"fold": 1}, "changed sides"),
        ({"overruled": True}, "was accepted"),
        ({"last_model": DRIFTED}, "drifted"),
    ],
)
def test_it_says_why_it_trains_afresh(night, log, change, why):
    night(log[:2000])
    updated, said, kept = night(log[:2100], **change)
    assert (updated, kept) == (False, 2100) and why in said


def test_a_new_column_a_model_that_cannot_be_updated_and_the_switch_train_afresh(night, log, monkeypatch):
    night(log[:2000])
    wider = log.with_columns(hints=pl.int_range(pl.len()).hash() % 3)
    assert "read in another way" in night(wider[:2100])[1]
    monkeypatch.setattr(dkt.DKT, "updatable", False)
    assert night(wider[:2200]) == (False, "dkt cannot be updated", 2200)
    monkeypatch.setenv("KT_FULL", "1")
    assert "--full" in night(wider[:2200])[1]


def test_drift_needs_clear_evidence_and_does_not_retrain_every_night(night, log):
    night(log[:2000])
    assert night(log[:2010], last_model=DRIFTED | {"n": 300})[0]
    assert night(log[:2020], last_model=DRIFTED | {"auc_high": 0.71})[0]
    assert [night(log[:rows], last_model=DRIFTED)[0] for rows in (2030, 2100, 2200, 2300)] == [False, True, True, False]
