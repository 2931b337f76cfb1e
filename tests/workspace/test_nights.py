"""Night after night, with the real commands."""

import json
import shutil
import signal

import polars as pl
import pytest

from ktflow.registry.loading import load_tracer
from ktflow.registry.store import open_store
from tests.workspace.test_run import snapshot, stages_run

pytestmark = pytest.mark.slow

SHORT = ["--models", "fused", "--set", "fused.train.epochs=3", "--set", "screen.trees=5"]
UPDATE = ["check", "ingest", "guard", "split", "snapshot", "evaluate@fused", "update@fused"]
UPDATE += ["analyse", "report", "register"]


@pytest.fixture(scope="module")
def days(tmp_path_factory, shell):
    folder = tmp_path_factory.mktemp("days")
    shell(folder, "kt", "simulate", "--students", 200, "--questions", 200, "--mean-length", 60, "--out", "log.csv")
    log = pl.read_csv(folder / "log.csv").sort("time")
    first, tenth = len(log) * 7 // 10, len(log) // 10
    return [log[:first], *(log[first + day * tenth :].head(tenth) for day in range(3))]


@pytest.fixture(scope="module")
def first_night(tmp_path_factory, days, shell):
    root = tmp_path_factory.mktemp("nights")
    (root / "logs").mkdir()
    days[0].write_csv(root / "logs/day0.csv")
    return root, shell(root, "kt", "run", "--data", "logs", "--set", "registry.auto_promote=true", *SHORT)


@pytest.fixture
def root(first_night, tmp_path):
    return shutil.copytree(first_night[0], tmp_path / "workspace")


def served(root):
    return {path.name: path.read_bytes() for path in (root / "work/updated/fused/served").iterdir()}


def test_the_first_night_says_what_to_expect_and_serves_a_model_of_everyone(first_night, days):
    root, printed = first_night
    store, forecast = open_store(root), json.loads((root / "reports/forecast.json").read_text())
    today = json.loads((root / "reports/metrics.json").read_text())["fused"]["test"]["auc"]
    expected = (
        f"expect an AUC of about {today + forecast['later']['auc'] - forecast['then']['auc']:.3f}, against {today:.3f}"
    )
    with store.connect() as client:
        card = client.get_model_version(store.name, "1").description
    assert all(expected in text for text in (printed, card, (root / "reports/report.html").read_text()))
    assert load_tracer(root).saved.corpus.interactions == len(days[0])


def test_updates_name_their_parent_and_can_be_reproduced(root, days, shell, tmp_path):
    for day, command in ((1, ("kt", "run")), (2, ("dvc", "repro"))):
        days[day].write_csv(root / f"logs/day{day}.csv")
        printed = shell(root, *command)
        assert sorted(stages_run(printed)) == sorted(UPDATE) and "Updating the models: since the last" in printed
        assert f"Promoted version {day + 1}" in printed and "calibration error" in printed
    assert "not read again: 2" in printed and "previous run's fused scored an AUC" in printed
    assert "update of 1" in shell(root, "kt", "versions") and open_store(root).find(3).tags["parent"] == "1"
    assert "Nothing new to register" in shell(root, "dvc", "repro")
    updated = served(root)

    for _ in range(2):
        printed = shell(root, "kt", "run", "--full")
        assert "Training afresh: --full" in printed and "fused train, epoch 3" in printed
    assert open_store(root).newest(1)[0].number == 4 and served(root) != updated
    shell(root, "kt", "prune", "--keep", 2)
    shell(root, "kt", "restore", 3, "--out", again := tmp_path / "again")
    for table in ("parent", "interactions"):
        shell(again, "kt", "run", "--data", f"{table}.parquet")
    assert served(again) == updated


def test_a_bad_export_never_becomes_the_champion_and_a_mended_one_does(root, days, shell, registered):
    days[1].with_columns(correct=1 - pl.col("correct")).write_csv(root / "logs/day1.csv")
    before = snapshot(root)
    assert "look inverted" in shell(root, "kt", "run", fails=True)
    assert snapshot(root) == before
    assert "look inverted" in shell(root, "dvc", "repro", fails=True)
    assert registered(root) == ([1], {"champion": 1, "challenger": 1})
    days[1].write_csv(root / "logs/day1.csv")
    assert "Promoted version 2" in shell(root, "kt", "run")

    days[2].drop("concepts").write_csv(root / "logs/day2.csv")
    printed = shell(root, "kt", "run", "--accept-changes")
    assert "Accepted: The concepts are gone" in printed and "Training afresh: a change in the log" in printed


def test_an_update_killed_in_every_stage_ends_as_an_unbroken_one(root, days, shell, background, registered, tmp_path):
    days[1].write_csv(root / "logs/day1.csv")
    unbroken = shutil.copytree(root, tmp_path / "unbroken")
    shell(unbroken, "dvc", "repro")
    for words in ("Outcome columns", "previous run's", "Updating the models", "--- update@fused", "To be served"):
        run = background(root, "ktflow.cli", "run")
        run.read_until(words)
        run.signal_all(signal.SIGKILL)
        run.finish()
    assert load_tracer(root).saved.corpus.interactions == len(days[0])
    assert "epoch" not in shell(root, "kt", "run")
    assert served(root) == served(unbroken)
    assert registered(root) == registered(unbroken) == ([1, 2], {"champion": 2, "challenger": 2})
