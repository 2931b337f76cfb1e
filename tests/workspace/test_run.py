import json
import re
import shutil
import socket

import polars as pl
import pytest
from ruamel.yaml import YAML

from ktflow.errors import UserError
from ktflow.workspace.run import sole_use


def stages_run(printed):
    return re.findall(r"(?:^--- |Running stage ')([\w@]+)", printed, flags=re.MULTILINE)


def snapshot(root):
    kept = ["params.yaml", "dvc.lock", "mlflow.db", "reports/**/*", "mlruns/**/*", "work/[!.]*", "work/[!.]*/**/*"]
    return {path: path.read_bytes() for pattern in kept for path in root.glob(pattern) if path.is_file()}


def test_a_run_ends_with_results_and_a_champion(finished_workspace, registered):
    printed = (finished_workspace.parent / "printed.txt").read_text()
    metrics = json.loads((finished_workspace / "reports/metrics.json").read_text())
    assert re.search(rf"dkt +{metrics['dkt']['valid']['auc']:.4f} +{metrics['dkt']['test']['auc']:.4f}", printed)
    assert str(finished_workspace / "reports/report.html") in printed
    assert "Results on SIMULATED students" in printed
    assert printed.splitlines()[-1].startswith("The champion is version 1")
    assert registered(finished_workspace) == ([1], {"champion": 1, "challenger": 1})


def test_in_a_copy_dvc_has_nothing_to_do_and_imports_nothing_that_trains(workspace, shell, registered):
    printed = shell(workspace, "dvc", "repro", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert stages_run(printed) == ["check", "register"]
    imported = set(re.findall(r"\| +([\w.]+)$", printed, flags=re.MULTILINE))
    assert "ktflow.workspace.runner" in imported
    assert imported & {"torch", "prefect", "sklearn"} == set()
    assert registered(workspace)[0] == [1]


def test_dvc_shows_the_metrics_and_plots(workspace, shell):
    assert "dkt.test.auc" in shell(workspace, "dvc", "metrics", "show", "--md")
    plots = json.loads(shell(workspace, "dvc", "plots", "show", "--json"))
    assert "errors" not in plots
    assert set(plots["data"]) == {str(path.relative_to(workspace)) for path in workspace.glob("reports/plots/*/*")}


def test_dvc_repro_refuses_a_misspelt_parameter_before_any_work(workspace, shell):
    params = workspace / "params.yaml"
    params.write_text(params.read_text().replace("top_k:", "topk:").replace("fold: 0", "fold: 1"))
    before = snapshot(workspace)
    printed = shell(workspace, "dvc", "repro", fails=True)
    assert "Did you mean screen.top_k?" in printed
    assert stages_run(printed) == ["check"]
    assert snapshot(workspace) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--data", "gone.csv"], "gone.csv does not exist"), (["--models", "dkts"], "Did you mean dkt?")],
)
def test_a_wrong_option_changes_nothing(workspace, shell, options, message):
    before = snapshot(workspace)
    printed = shell(workspace, "kt", "run", "--set", "seed=1", *options, fails=True)
    assert message in printed
    assert len(printed.splitlines()) <= 3
    assert snapshot(workspace) == before


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda log: log.clear(), "no (rows|answers)|empty"),
        (lambda log: log.drop("correct"), "correct"),
        (lambda log: log.with_columns(correct=1), "right|correct"),
        (lambda log: log.filter(pl.col("student") == pl.col("student").first()), "student"),
    ],
    ids=["empty", "missing column", "one class", "one student"],
)
@pytest.mark.slow
def test_an_unusable_log_changes_nothing(workspace, run_stages, spoil, message):
    spoil(pl.read_csv(workspace / "logs/day1.csv")).write_csv(workspace.parent / "log.csv")
    before = snapshot(workspace)
    with pytest.raises(UserError, match=message) as refusal:
        run_stages(workspace, data=workspace.parent / "log.csv")
    assert "exited with code" not in str(refusal.value)
    assert len(str(refusal.value).splitlines()) <= 5
    assert snapshot(workspace) == before


def test_a_refused_first_run_leaves_no_parameters(tmp_path, run_stages):
    (tmp_path / "empty.csv").touch()
    with pytest.raises(UserError, match="empty"):
        run_stages(tmp_path, data=tmp_path / "empty.csv", models="dkt")
    assert snapshot(tmp_path) == {}


@pytest.mark.slow
def test_a_shrunken_log_is_refused_until_allowed(workspace, run_stages):
    first = workspace / "logs/day1.csv"
    pl.read_csv(first).with_columns(student=pl.format("new {}", "student")).write_csv(first.with_name("day2.csv"))
    assert run_stages(workspace, until="guard") == ["ingest", "guard"]
    first.with_name("day2.csv").unlink()  # DVC has this state of the log in its cache
    before = snapshot(workspace)
    with pytest.raises(UserError, match="has shrunk from"):
        run_stages(workspace)
    assert snapshot(workspace) == before
    assert run_stages(workspace, accept_changes=True, until="guard") == ["ingest", "guard"]


def test_a_second_run_is_refused(workspace, shell):
    with sole_use(workspace):
        assert "Another run is using" in shell(workspace, "kt", "run", "--set", "seed=1", fails=True)


@pytest.mark.slow
def test_records_cut_short_by_a_kill_are_rebuilt_without_training(workspace, run_stages, registered, capfd):
    reports = snapshot(workspace).items()
    (workspace / "dvc.lock").write_text((workspace / "dvc.lock").read_text()[:5])
    (workspace / ".dvc/tmp/rwlock").write_text('{"write": {')
    shutil.rmtree(workspace / "work/features")
    run_stages(workspace)
    assert "epoch" not in capfd.readouterr().out
    assert {path: content for path, content in reports if path.name != "dvc.lock"}.items() <= snapshot(
        workspace
    ).items()
    assert registered(workspace)[0] == [1]


@pytest.mark.slow
def test_dvc_repro_from_nothing_agrees_with_kt_run(workspace, tmp_path, shell):
    clean = tmp_path / "clean"
    shutil.copytree(workspace / "logs", clean / "logs")
    shutil.copy(workspace / "params.yaml", clean)
    shell(tmp_path, "kt", "init", "clean")
    assert "train@dkt" in stages_run(shell(clean, "dvc", "repro"))
    predictions = [pl.read_parquet(root / "reports/predictions/dkt.parquet") for root in (clean, workspace)]
    assert predictions[0].equals(predictions[1])
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        proxy = {"http_proxy": f"http://127.0.0.1:{dead.getsockname()[1]}", "no_proxy": "", "NO_PROXY": ""}
        assert stages_run(shell(tmp_path, "kt", "run", "--workspace", "clean", env=proxy)) == ["check", "register"]


@pytest.mark.slow
def test_adding_changing_and_dropping_a_model_touch_only_that_model(workspace, run_stages):
    before = {path.name for path in workspace.glob("reports/**/*")}
    short = ["deckt.pretrain.epochs=1", "deckt.train.epochs=1"]
    added = run_stages(workspace, *short, models="dkt,deckt", until="report")
    assert added == [
        "snapshot",
        "pretrain@deckt",
        "train@deckt",
        "evaluate@deckt",
        "update@deckt",
        "forecast",
        "analyse",
        "report",
    ]
    assert run_stages(workspace, "deckt.train.epsilon=0.123", until="report") == [added[0], *added[2:]]
    assert run_stages(workspace, models="dkt", until="report") == ["snapshot", "forecast", "analyse", "report"]
    assert {path.name for path in workspace.glob("reports/**/*")} == before
    assert list(json.loads((workspace / "reports/metrics.json").read_text())) == ["dkt"]
    assert run_stages(workspace, until="report") == []


@pytest.mark.slow
def test_a_fresh_store_gets_the_versions_without_training(workspace, run_stages, registered):
    (workspace / "mlflow.db").unlink()
    assert run_stages(workspace) == []
    assert registered(workspace) == ([1], {"champion": 1, "challenger": 1})


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["term [1] *", "term {a} ${b} {"])
def test_an_odd_path_and_a_shell_that_refuses_work(finished_workspace, tmp_path, shell, registered, folder):
    root, service = tmp_path / folder, {"SHELL": "/usr/sbin/nologin"}
    shutil.copytree(finished_workspace / "logs", root / "logs")
    shutil.copy(finished_workspace / "params.yaml", root)
    shell(root, "git", "init")
    shell(root, "kt", "init")
    with (root / "dvc.yaml").open("a") as pipeline:
        pipeline.write(
            "  mine: {cmd: cp reports/metrics.json copy.json, deps: [reports/metrics.json], outs: [copy.json]}"
        )
    shell(tmp_path, "kt", "run", "--workspace", folder, env=service)
    assert (root / "copy.json").read_bytes() == (finished_workspace / "reports/metrics.json").read_bytes()

    (root / "params.yaml").write_text((root / "params.yaml").read_text().replace("seed: 42", "seed: 1"))
    assert "train@dkt" in stages_run(shell(root, "dvc", "repro"))
    shell(root, "dvc", "remote", "add", "--default", "folder", tmp_path / "remote")
    shell(root, "dvc", "push")
    assert "Verdict" in shell(root, "kt", "review", env=service)
    shell(root, "kt", "score", root / "logs", "--out", root / "scores.csv", env=service)
    shell(root, "kt", "prune", env=service)
    shell(root, "kt", "restore", "champion", "--out", "restored", env=service)

    moved = root.rename(tmp_path / "plain")
    assert stages_run(shell(moved, "kt", "run")) == ["check", "register"]
    assert registered(moved)[0] == [1, 2]


def test_the_reader_of_dvc_yaml_sees_the_sections_that_each_stage_reads(finished_workspace):
    recorded = YAML().load(finished_workspace / "dvc.lock")["stages"]
    read = {name: stage.get("params", {}).get("work/plan.json", {}) for name, stage in recorded.items()}
    assert read["screen"]["screen"] == {"top_k": 10, "trees": 5, "sample_rows": 40_000}
    assert read["train@dkt"]["dkt.train"]["epochs"] == 2
    assert "dkt.train" not in read["pretrain@dkt"]
