"""A user's files survive, wherever a run would write."""

import re

import pytest

from ktflow.errors import UserError
from ktflow.workspace.runner import run_stage

MINE = [
    *("reports/report.html", "reports/metrics.json", "work/features/notes.txt", "work/models/fused/mine.pt"),
    *("work/plan.json", "work/split.parquet", "reports/plots/dkt/mine.png", "work/.checkpoints/a", "dvc.lock"),
]


def put(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("mine")


def contents(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", [["run", "--models", "dkt"], ["init"]])
@pytest.mark.parametrize("name", MINE)
def test_a_folder_with_a_file_in_the_way_is_not_made_a_workspace(tmp_path, kt_here, name, command):
    put(tmp_path, name, "reports/unrelated.txt")
    with pytest.raises(UserError, match=rf"would replace them: {re.escape(name)}\.\n.*--workspace"):
        kt_here(*command, "--workspace", tmp_path)
    assert contents(tmp_path) == {name: b"mine", "reports/unrelated.txt": b"mine"}


def test_a_file_put_in_a_new_workspace_is_not_taken_for_an_output(tmp_path, kt_here, run_stages):
    kt_here("init", tmp_path)
    put(tmp_path, "reports/report.html", "work/plan.json")
    with pytest.raises(UserError, match=r"reports/report\.html, work/plan\.json"):
        run_stages(tmp_path, models="dkt")
    assert contents(tmp_path).items() >= {"reports/report.html": b"mine", "work/plan.json": b"mine"}.items()


@pytest.mark.parametrize("pulled", [False, True])
def test_dvc_repro_stops_at_a_file_added_to_an_outputs_folder(workspace, shell, pulled):
    if pulled:  # only dvc.lock tells which files are ktflow's
        (workspace / ".dvc/tmp/ktflow_outputs.json").unlink()
    put(workspace, "work/features/notes.txt")
    assert "would replace them: work/features/notes.txt.\n" in shell(workspace, "dvc", "repro", fails=True)
    assert (workspace / "work/features/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["reports/report.html", "reports/metrics.json"])
def test_a_file_saved_over_a_report_stays(workspace, run_stages, name):
    (workspace / name).unlink()
    put(workspace, name)
    with pytest.raises(UserError, match=f"would replace them: {name}"):
        run_stages(workspace)
    assert (workspace / name).read_text() == "mine"


def test_a_stage_run_alone_stops_at_a_file_in_its_folder(workspace):
    put(workspace, "work/graph/notes.txt")
    with pytest.raises(UserError, match="would replace them: work/graph/notes"):
        run_stage(workspace, "graph")
    assert (workspace / "work/graph/notes.txt").read_text() == "mine"


def test_files_named_after_models_that_are_not_trained_stay(workspace, run_stages):
    names = ["work/models/fused/mine.pt", "reports/metrics/akt.json", "reports/predictions/notes.txt"]
    put(workspace, *names)
    assert run_stages(workspace, until="report") == ["forecast", "analyse", "report"]
    assert contents(workspace).items() >= dict.fromkeys(names, b"mine").items()
