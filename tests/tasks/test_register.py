import json
import pickle
import subprocess
import sys
from dataclasses import replace

import polars as pl
import pytest

from ktflow.registry.loading import version_files
from ktflow.registry.moves import read_moves, roll_back
from ktflow.registry.review import promote
from ktflow.registry.store import Store
from ktflow.workspace.stages import RegistryParams

REGISTER = """
import os, pickle, signal, sys
from ktflow.tasks.register.stage import register
arguments, killed_in = pickle.load(sys.stdin.buffer)
if killed_in:
    import mlflow
    setattr(mlflow.MlflowClient, killed_in, lambda *args, **kwargs: os.kill(os.getpid(), signal.SIGKILL))
register(**arguments)
print("torch" in sys.modules)
"""


def register_in_a_process(run, root, killed_in=None):
    given = pickle.dumps((run.register_arguments(root), killed_in))
    return subprocess.run([sys.executable, "-c", REGISTER], input=given, capture_output=True)


def aliases(store):
    return store.aliases()


def test_the_first_run_gives_the_champion_and_the_next_only_a_challenger(two_versions):
    assert aliases(two_versions) == {"champion": 1, "challenger": 2}
    assert [(move.action, move.old, move.new) for move in read_moves(two_versions)] == [("promote", None, 1)]


def test_a_version_has_its_tags_parameters_curve_metrics_and_provenance(two_versions, good_run):
    version = two_versions.find(2)
    metrics = good_run.models["dkt"].measured
    assert version.tags.items() >= {"model": "dkt", "data_hash": good_run.data_hash}.items()
    assert float(version.tags["test_auc"]) == metrics["test"]["auc"]
    with two_versions.connect() as client:
        run = client.get_run(version.run_id)
        curve = client.get_metric_history(version.run_id, "train/valid_auc")
        card = client.get_model_version(two_versions.name, "2").description
    assert run.info.status == "FINISHED"
    assert run.data.params["dkt.train.epochs"] == "6"
    assert run.data.metrics["valid_auc"] == metrics["valid"]["auc"]
    written = pl.read_csv(good_run.models["dkt"].folder / "curve.csv")
    assert sorted((point.step, point.value) for point in curve) == written.select("epoch", "valid_auc").rows()
    assert f"{metrics['test']['auc']:.4f}" in card and "120 students" in card and "`device` (context)" in card
    with version_files(two_versions, version) as folder:
        assert (folder / "dvc.lock").read_bytes() == (good_run.root / "dvc.lock").read_bytes()
        assert (folder / "params.yaml").read_bytes() == (good_run.root / "params.yaml").read_bytes()


def test_the_store_holds_no_student_id_and_no_pickle(two_versions):
    files = [two_versions.database, *(path for path in (two_versions.root / "mlruns").rglob("*") if path.is_file())]
    assert any(path.suffix == ".safetensors" for path in files)
    assert not [path for path in files if b"pupil-no-" in path.read_bytes() or path.suffix in (".pkl", ".pt")]


def test_an_unchanged_run_adds_nothing_and_does_not_import_torch(store, good_run):
    before = store.database.read_bytes()
    lines = register_in_a_process(good_run, store.root).stdout.decode().splitlines()
    assert "Nothing new to register." in lines
    assert lines[-2:] == ["The champion is version 1 (dkt).", "False"]
    assert store.database.read_bytes() == before


def test_the_best_on_validation_is_the_challenger_whatever_test_says(new_store, good_run, poor_run, tmp_path):
    metrics = json.loads(poor_run.models["dkt"].metrics.read_text())
    metrics["valid"]["auc"], metrics["test"]["auc"] = 0.4, 0.99
    (tmp_path / "metrics.json").write_text(json.dumps(metrics))
    lucky = replace(poor_run.models["dkt"], metrics=tmp_path / "metrics.json")
    store = new_store()
    assert "akt as version 1, dkt as version 2." in store.add(good_run, models={"akt": lucky, **good_run.models})
    assert aliases(store) == {"champion": 2, "challenger": 2}


def test_an_experiment_moves_no_alias_until_it_is_run_for_real(new_store, good_run):
    store = new_store()
    assert "as version 1." in store.add(good_run, experiment=True)
    assert aliases(store) == {}
    assert "Nothing new" in store.add(good_run)
    assert aliases(store) == {"champion": 1, "challenger": 1}


def test_real_data_replaces_a_simulated_champion_but_never_the_reverse(new_store, make_run, simulated_class, poor_run):
    simulated = make_run(simulated_class, epochs=6)
    store = new_store(simulated, poor_run)
    assert aliases(store) == {"champion": 2, "challenger": 2}
    done = store.add(simulated, auto_promote=True)
    assert aliases(store) == {"champion": 2, "challenger": 1}
    assert "current log is simulated" in done


def test_automatic_promotion_goes_through_the_gate(new_store, good_run, poor_run):
    store = new_store(poor_run)
    assert "The champion is version 2" in store.add(good_run, auto_promote=True)
    assert "Review: better" in read_moves(store)[-1].reason
    done = store.add(poor_run, auto_promote=True, table=good_run.table)
    assert aliases(store) == {"champion": 2, "challenger": 1}
    assert "Review: worse" in done


def test_a_rollback_outlasts_later_runs_of_the_same_model(store, good_run, poor_run):
    promote(store, store.table, store.find(2), force=True)
    roll_back(store, "")
    store.add(good_run, auto_promote=True)
    assert aliases(store) == {"champion": 1, "challenger": 2}
    store.add(poor_run)
    assert "rolled back" in store.add(good_run, auto_promote=True)
    assert aliases(store) == {"champion": 1, "challenger": 2}


def test_a_deleted_version_is_registered_again(store, good_run):
    with store.connect() as client:
        client.delete_model_version(store.name, "2")
        client.delete_experiment(client.get_experiment_by_name(store.name).experiment_id)
    assert "as version 3." in store.add(good_run)
    assert aliases(store) == {"champion": 1, "challenger": 3}


@pytest.mark.parametrize("name", ["", "a/b", "it's", "a@b"])
def test_a_name_that_a_model_uri_cannot_hold_is_refused(name):
    with pytest.raises(ValueError, match="name"):
        RegistryParams(name)


@pytest.mark.slow
def test_a_run_killed_at_each_step_ends_with_one_version_and_one_run(good_run, tmp_path):
    steps = ["search_experiments", "log_artifacts", "create_model_version", "set_registered_model_tag"]
    for step in steps:
        assert register_in_a_process(good_run, tmp_path, killed_in=step).returncode == -9
    last = register_in_a_process(good_run, tmp_path)
    assert last.returncode == 0, last.stderr
    store = Store(tmp_path, tracking_uri="")
    (version,) = store.newest(10)
    assert aliases(store) == {"champion": 1, "challenger": 1}
    with store.connect() as client:
        runs = client.search_runs([client.get_experiment_by_name(store.name).experiment_id])
    assert [run.info.run_id for run in runs] == [version.run_id]
