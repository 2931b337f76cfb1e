import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from mlflow import MlflowClient

from ktflow.errors import UserError
from ktflow.experiments.logs import benchmark_log, ingested_trial
from ktflow.experiments.parameters import complete
from ktflow.experiments.results import RESULT_FILES
from ktflow.experiments.trial import Trial, make_once
from ktflow.registry.store import Store
from ktflow.system.hashes import code_hash
from ktflow.workspace import plan
from ktflow.workspace.params import complete_params

STUDY = {
    "models": {"dkt": {"folds": [0, 1]}, "maskt": None},
    "sweeps": {"lambda": {"keys": ["maskt.train.relevance_weight"], "values": [0.01, 0.5]}},
    "against": "maskt",
    "metrics": ["auc", "balance"],
}


@pytest.fixture(scope="module")
def studied(empty_lab, tmp_path_factory):
    lab = empty_lab.copy(tmp_path_factory.mktemp("studied") / "lab")
    lab.write(**STUDY).run()
    return lab


@pytest.fixture
def again(studied, tmp_path):
    return studied.copy(tmp_path / "moved [1]")


def test_each_stage_runs_once_for_all_who_need_it(studied):
    steps = ("ingest", "features", "screen", "graph", "pretrain", "train", "evaluate")
    assert [studied.made(step) for step in steps] == [1, 2, 2, 2, 3, 4, 4]


def test_the_tables_hold_the_mean_and_deviation_of_the_trials(studied):
    trials, summary = studied.read("trials"), studied.read("summary")
    first, second = (
        json.loads((studied.trials / "evaluate" / key / "dkt.json").read_text())["test"]["auc"]
        for key in trials.filter(model="dkt")["trial"]
    )
    mean, sd = (first + second) / 2, abs(first - second) / 2**0.5
    assert sd > 0
    row = summary.filter(model="dkt", side="test", metric="auc").select("mean", "sd", "n").row(0)
    assert row == pytest.approx((mean, sd, 2))
    assert f"{mean:.4f} ± {sd:.4f}" in (studied.out / "results.md").read_text()
    assert rf"{mean:.4f} $\pm$ {sd:.4f}" in (studied.out / "results.tex").read_text()
    assert summary.filter(side="valid", metric="balance")["n"].to_list() == [0, 1, 1]
    assert trials["wall_seconds"].min() > 0 and trials["cpu_seconds"].min() > 0


def test_a_paired_test_uses_only_the_folds_that_both_have(studied):
    dkt, maskt = studied.read("trials").filter(fold=0, variant="default")["test_auc"]
    paired = studied.read("paired")
    assert paired["variant"].to_list() == ["default", "lambda = 0.5"]
    row = paired.row(0, named=True)
    assert (row["pairs"], row["difference"]) == (1, pytest.approx(dkt - maskt))
    assert row["low"] < row["difference"] < row["high"]
    assert paired["p_holm"].min() == pytest.approx(min(2 * paired["p"].min(), 1))


def test_trials_are_nested_runs_logged_once_and_nothing_is_registered(again):
    assert again.run() == []
    (parent,), nested = again.runs()
    assert {run.data.tags["mlflow.parentRunId"] for run in nested} == {parent.info.run_id}
    logged = sorted((run.data.tags["trial"], run.data.metrics["test_auc"]) for run in nested)
    assert logged == sorted(again.read("trials").select("trial", "test_auc").rows())
    assert {run.data.params.get("maskt.train.relevance_weight") for run in nested} == {None, "0.01", "0.5"}
    assert not MlflowClient(*[Store(again.root).uri] * 2).search_registered_models()


def test_another_file_shares_trials_and_tables_can_be_written_midway(again):
    again.file = again.root / "another.yaml"
    again.write(seeds=[42, 1], variants={"the same": {"dkt.train.epochs": 1}})
    assert again.run(tables_only=True) == []
    assert again.read("trials")["status"].to_list() == ["finished", "not run"] * 2
    assert "1, 1 not run" in (again.out / "results.md").read_text()
    assert not (again.out / "sensitivity.html").exists()
    assert again.run() == ["simulated: school: dkt, fold 0, seed 1"]


def test_a_benchmark_in_a_folder_is_found_by_name(again):
    (again.root / "mine.csv.gz").write_bytes(gzip.compress((again.root / "log.csv").read_bytes()))
    again.run(datasets="school,mine", models="dkt", folds="0")
    school, mine = again.read("trials")["test_auc"]
    assert school == mine


def test_an_unknown_benchmark_is_refused():
    with pytest.raises(UserError, match="Did you mean assist2009"):
        benchmark_log(None, "", "assist09", None)


def test_a_failed_trial_spares_the_rest_is_shown_and_is_tried_again(again):
    again.write(variants={"wild": {"dkt.train.learning_rate": 1e30}, "narrow": {"dkt.network.width": 4}})
    for expected in (["narrow", "wild"], ["wild"]):
        with pytest.raises(UserError, match="1 of 3 trials failed"):
            again.run()
        assert again.started == [f"simulated: school: dkt ({name}), fold 0, seed 42" for name in expected]
    assert again.read("trials")["status"].to_list() == ["finished", "failed", "finished"]
    for name in ("results.md", "results.tex"):
        assert all(text in (again.out / name).read_text() for text in ("0, 1 failed", "The loss is not finite"))
    assert [run.data.tags["variant"] for run in again.runs()[1] if run.info.status == "FAILED"] == ["wild"]


def trial_on(lab, **options):
    data = {"path": str(lab.root / "log.csv"), **options}
    return ingested_trial(lab.trials, complete_params({"models": ["dkt"], "data": data}))


def test_a_change_to_the_log_or_its_options_gives_another_table(lab):
    log = lab.root / "log.csv"
    keys = [trial_on(lab, ignore=ignore).keys["ingest"] for ignore in ([], ["device"])]
    pl.read_csv(log).with_columns(correct=1 - pl.col("correct")).write_csv(log)
    assert len({*keys, trial_on(lab).keys["ingest"]}) == 3


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"maskt.train.epochs": 2}, "split features screen graph pretrain"),
        ({"maskt.pretrain.epochs": 2}, "split features screen graph"),
        ({"maskt.network.width": 32}, "split features screen graph"),
        ({"mixed_precision": False}, "split features screen graph"),
        ({"screen.trees": 2}, "split features graph"),
        ({"graph.min_share": 0.5}, "split features screen"),
        ({"features.max_columns": 1}, "split"),
    ],
)
def test_a_parameter_renews_the_stages_that_it_reaches(tmp_path, change, kept):
    before, after = (Trial(tmp_path, complete("maskt", one), "log").keys for one in ({}, change))
    assert [stage for stage in before if before[stage] == after[stage]] == ["ingest", "guard", *kept.split()]


@pytest.mark.parametrize("module", ["tasks.split", "tasks.features", "tasks.train", "tasks.evaluate", "kt_models.dkt"])
def test_changed_code_gives_another_trial_and_a_worker_with_it_refuses(lab, monkeypatch, module):
    trial = trial_on(lab)
    planned = trial.key
    monkeypatch.setattr(plan, "code_hash", lambda *used: "" if f"ktflow.{module}" in used else code_hash(*used))
    assert trial_on(lab).key != planned
    with pytest.raises(UserError, match="other code"):
        trial.run()


def test_a_step_is_whole_or_absent_and_is_built_once(tmp_path):
    folder, builds = tmp_path / "step/key", []

    def interrupted(out, scratch):
        out.mkdir(parents=True)
        (out / "half").touch()
        scratch.mkdir()
        (scratch / "checkpoint").touch()
        raise KeyboardInterrupt

    def build(out, scratch):
        builds.append([path.name for path in scratch.iterdir()])
        out.mkdir()

    with pytest.raises(KeyboardInterrupt):
        make_once(folder, interrupted)
    assert not folder.exists()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: make_once(folder, build), range(4)))
    assert builds == [["checkpoint"]]
    assert not (folder / "half").exists()


def test_a_trial_scores_as_kt_run_does_and_few_students_get_no_test(lab, finished_workspace):
    data, narrow = {"a": {"path": str(finished_workspace / "logs")}}, {"narrow": {"dkt.network.width": 4}}
    lab.write(data=data, set={"dkt.train.epochs": 2, "screen.trees": 5}, variants=narrow).run()
    piped = json.loads((finished_workspace / "reports/metrics/dkt.json").read_text())["test"]
    assert lab.read("trials")["test_auc"][0] == pytest.approx(piped["auc"], abs=1e-4)
    assert lab.read("paired").select("students", "p", "p_holm").rows() == [(piped["students"], None, None)]


@pytest.mark.parametrize("name", RESULT_FILES)
def test_a_users_file_among_the_results_is_neither_replaced_nor_removed(again, name):
    (again.out / name).write_text("mine")
    with pytest.raises(UserError, match=f"holds {name}, which ktflow did not write"):
        again.run()
    assert (again.out / name).read_text() == "mine"
