"""Whole runs on public logs."""

import hashlib
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

pytestmark = pytest.mark.slow


def run(shell, folder, log, models, **options):
    printed = shell(folder, "kt", "run", "--data", log, "--models", models, **options)
    assert "The champion is version" in printed
    return {name: sides["test"] for name, sides in json.loads((folder / "reports/metrics.json").read_text()).items()}


def figures(shell, script, workspace, model="fused"):
    """What a benchmark prints, by the name of each row."""
    printed = shell(workspace, "python", Path(__file__).parents[1] / "benchmarks" / script, ".", "--model", model)
    rows = [line.strip("| ").split("|") for line in printed.splitlines() if line.startswith("|")][2:]
    return {name.strip(): float(value.replace(",", "")) for name, value in rows}


def assert_sound_mastery(found, least):
    assert (
        max(least, found["AUC of the running mean"], found["AUC of BKT with forgetting"])
        <= found["AUC of mastery"]
        < 0.8
    )
    assert found["Its calibration error"] < 0.04 and 0.85 < found["Coverage of its 90% interval"] < 0.95
    assert found["Blocks: most that a swap moves"] <= 0.05 and found["Blocks: least lead of A"] >= 0.2
    assert found["Moves the wrong way, in 600"] == 0


def test_mastery_on_a_log_with_times(shell, tmp_path, reference_data):
    log = reference_data / "benchmarks/assist2017_timed.csv.gz"
    shell(tmp_path, "kt", "run", "--data", log, "--models", "dkt", "--set", "dkt.train.epochs=1")
    assert_sound_mastery(figures(shell, "mastery.py", tmp_path, "dkt"), 0.655)


def test_accuracy_on_assist2009(shell, tmp_path, reference_data):
    metrics = run(shell, tmp_path, reference_data / "benchmarks/assist2009.csv.gz", "dkt,deckt,maskt,fused")
    for name, least in {"dkt": 0.75, "deckt": 0.77, "maskt": 0.78, "fused": 0.797}.items():
        assert least <= metrics[name]["auc"] < 0.82, name  # higher figures on this log come from leaks
        assert metrics[name]["n"] == 48_751
        assert metrics[name]["ece"] <= 0.015
    assert_sound_mastery(figures(shell, "mastery.py", tmp_path), 0.725)
    found = figures(shell, "recommendations.py", tmp_path)
    assert found["Median distance from the target"] <= 0.05 and found["The same for a new student"] <= 0.1
    assert min(found["Different questions in 60, always wrong"], found["The same, right one time in four"]) >= 55


def test_hashed_question_ids_cost_little(make_run, reference_data):
    log = pl.read_csv(reference_data / "benchmarks/assist2009.csv.gz", infer_schema=False)
    ids = {name: hashlib.sha256(name.encode()).hexdigest() for name in log["question"].unique()}
    run = make_run(log.with_columns(pl.col("question").replace(ids)), models=["fused"], epochs=12, context=[])
    assert 0.805 <= run.models["fused"].measured["test"]["auc"] < 0.82


@pytest.mark.parametrize(("name", "least", "gain"), [("assist2017_timed", 0.768, 0.005), ("dbe_kt22", 0.81, -0.0005)])
def test_updates_keep_up_with_the_future(shell, tmp_path, reference_data, name, least, gain):
    shell(tmp_path, "kt", "backtest", "--data", reference_data / f"benchmarks/{name}.csv.gz")
    result = json.loads((tmp_path / "reports/backtest.json").read_text())
    frozen, updated = (result["overall"][model]["all"]["auc"] for model in ("frozen", "updated"))
    assert max(least, frozen + gain) <= updated < 0.83
    assert [(period["trained"], period["guard"]) for period in result["periods"][1:]] == [("updated", None)] * 5


def test_behaviour_helps_without_giving_the_answer_away(shell, tmp_path, reference_data):
    metrics = run(shell, tmp_path, reference_data / "benchmarks/assist2017_behaviour.csv.gz", "fused")
    assert 0.835 <= metrics["fused"]["auc"] < 0.87


def test_coin_flips_on_a_real_log_cannot_be_predicted(make_run, reference_data):
    log = pl.read_csv(reference_data / "benchmarks/assist2009.csv.gz", infer_schema=False)
    log = log.with_columns(correct=np.random.default_rng(0).integers(2, size=len(log)))
    trained = make_run(log, models=["fused"], epochs=4, context=[]).models["fused"]
    assert trained.measured["test"]["auc"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("log", ["ednet", "kddcup/cognitive_tutor.csv", "assistments/2009_fifteen_students.csv"])
def test_a_raw_export_gives_a_champion(shell, tmp_path, reference_data, log):
    threads = {"OMP_NUM_THREADS": "2"}  # as users have them; the other tests get one
    assert 0.6 < run(shell, tmp_path, reference_data / "logs" / log, "fused", env=threads)["fused"]["auc"] < 0.87
    if log == "ednet":
        assert "time_gaps" in json.loads((tmp_path / "work/screen/screening.json").read_text())["groups"]
        assert pl.read_parquet(tmp_path / "work/interactions.parquet").select("student", "bundle").is_duplicated().any()
