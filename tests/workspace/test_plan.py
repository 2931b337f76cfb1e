import json
import os
import shutil
import subprocess
import sys

import grimp
import pytest

from ktflow.kt_models import model_names
from ktflow.system.hashes import KTFLOW, code_files
from ktflow.workspace.params_file import Changes, changed_params
from ktflow.workspace.plan import plan_run
from ktflow.workspace.stages import STAGES


def changed(before, after):
    def flat(fingerprint):
        return {
            f"{stage}@{model}".rstrip("@"): value
            for stage, entry in fingerprint.items()
            for model, value in (entry if isinstance(entry, dict) else {"": entry}).items()
        }

    return {stage for stage, value in flat(after).items() if flat(before)[stage] != value}


def fingerprint(root, *settings):
    return plan_run(root, changed_params(root, Changes(models="dkt,deckt", settings=list(settings))))["fingerprint"]


@pytest.mark.parametrize(
    ("setting", "stages"),
    [
        ("deckt.train.epsilon=0.123", {"snapshot", "train@deckt"}),
        ("deckt.pretrain.epochs=1", {"snapshot", "pretrain@deckt", "train@deckt"}),
        ("dkt.network.width=8", {"snapshot", "pretrain@dkt", "train@dkt"}),
        ("seed=7", {"snapshot", *(f"{s}@{m}" for s in ("pretrain", "train", "update") for m in ("dkt", "deckt"))}),
        ("screen.top_k=3", {"snapshot", "screen"}),
        ("split.fold=1", {"snapshot", "split"}),
        ("update.epochs=1", {"update@dkt", "update@deckt", "forecast"}),
        ("simulate.students=50", {"ingest"}),
        ("registry.auto_promote=true", set()),
    ],
)
def test_a_parameter_touches_only_its_stages(tmp_path, setting, stages):
    assert changed(fingerprint(tmp_path), fingerprint(tmp_path, setting)) == stages


def test_a_log_counts_by_its_content(tmp_path):
    (tmp_path / "logs").mkdir()
    log = tmp_path / "logs/a.csv"
    log.write_text("one")
    first = fingerprint(tmp_path, "data.path=logs")
    log.write_text("one")
    assert fingerprint(tmp_path, "data.path=logs") == first

    times = log.stat()
    log.write_text("two")
    os.utime(log, ns=(times.st_atime_ns, times.st_mtime_ns))
    second = fingerprint(tmp_path, "data.path=logs")
    assert changed(first, second) == {"ingest", "guard"}
    (tmp_path / "logs/b.csv").write_text("more")
    assert changed(second, fingerprint(tmp_path, "data.path=logs")) == {"ingest", "guard"}


def test_a_change_to_one_models_code_touches_only_that_model(tmp_path):
    copy = shutil.copytree(KTFLOW, tmp_path / "source/ktflow", ignore=shutil.ignore_patterns("__pycache__"))
    with (copy / "kt_models/dkt.py").open("a") as source:
        source.write("# changed\n")
    script = """
import json, pathlib
from ktflow.workspace.plan import plan_run
print(json.dumps(plan_run(pathlib.Path("empty"), b"models: [dkt, deckt]")["fingerprint"]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=copy.parent)
    own = {f"{stage}@dkt" for stage in ("pretrain", "train", "evaluate", "update")}
    assert changed(fingerprint(tmp_path), json.loads(printed)) == {"snapshot", *own}


@pytest.mark.parametrize("stage", [name for name, stage in STAGES.items() if not stage.always_runs])
def test_a_stages_hash_covers_all_that_it_imports_and_no_model(stage):
    graph, module = grimp.build_graph("ktflow", cache_dir=None), STAGES[stage].code
    hashed = {name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for name in code_files(module)}
    assert graph.find_upstream_modules(module, as_package=True) <= hashed
    assert not hashed & {f"ktflow.kt_models.{name}" for name in model_names()}


def test_the_plan_follows_an_edit_of_params_yaml_and_only_then_checks_the_models_again(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    first = plan_run(tmp_path, b"models: [dkt]")
    (tmp_path / "work/plan.json").write_text(json.dumps(first))
    monkeypatch.setattr("ktflow.workspace.plan.refuse_foreign_files", lambda *_: None)
    assert plan_run(tmp_path, b"models: [dkt]\nseed: 1")["seed"] == 1
    monkeypatch.setattr("ktflow.workspace.plan.complete_params", None)
    assert plan_run(tmp_path, b"models: [dkt]") == first
