import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from ktflow import models
from ktflow.models import model_names
from ktflow.workspace.hashes import PACKAGE, code_files
from ktflow.workspace.layout import Layout
from ktflow.workspace.params_file import Changes, changed_params
from ktflow.workspace.plan import make_plan


def changed(before, after):
    def flat(fingerprint):
        return {
            f"{stage}@{model}".rstrip("@"): value
            for stage, entry in fingerprint.items()
            for model, value in (entry if isinstance(entry, dict) else {"": entry}).items()
        }

    return {stage for stage, value in flat(after).items() if flat(before)[stage] != value}


def fingerprint(root, *settings):
    layout = Layout(root)
    return make_plan(layout, changed_params(layout, Changes(models="dkt,deckt", settings=list(settings)))).fingerprint


@pytest.mark.parametrize(
    ("setting", "stages"),
    [
        ("deckt.train.epsilon=0.123", {"train@deckt"}),
        ("deckt.pretrain.epochs=1", {"pretrain@deckt"}),
        ("dkt.network.width=8", {"pretrain@dkt", "train@dkt"}),
        ("seed=7", {"pretrain@dkt", "train@dkt", "pretrain@deckt", "train@deckt"}),
        ("screen.top_k=3", {"screen"}),
        ("split.fold=1", {"split"}),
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
    assert changed(first, second) == {"ingest"}
    (tmp_path / "logs/b.csv").write_text("more")
    assert changed(second, fingerprint(tmp_path, "data.path=logs")) == {"ingest"}


def test_a_change_to_one_models_code_touches_only_that_model(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "source/ktflow", ignore=shutil.ignore_patterns("__pycache__"))
    with (copy / "models/dkt.py").open("a") as source:
        source.write("# changed\n")
    script = """
import json, pathlib
from ktflow.workspace.layout import Layout
from ktflow.workspace.plan import make_plan
print(json.dumps(make_plan(Layout(pathlib.Path("empty")), b"models: [dkt, deckt]").fingerprint))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=copy.parent)
    assert changed(fingerprint(tmp_path), json.loads(printed)) == {"pretrain@dkt", "train@dkt", "evaluate@dkt"}


@pytest.mark.parametrize("stage", ["ingest", "split", "features", "screen", "graph", "train", "evaluate", "report"])
def test_a_stages_hash_covers_all_that_it_imports_and_no_model(stage):
    graph = grimp.build_graph("ktflow", cache_dir=None)
    module = f"ktflow.tasks.{stage}"
    imported = graph.find_upstream_modules(module, as_package=True)
    hashed = code_files([module])
    names = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in hashed}
    assert imported <= {name.removesuffix(".__init__") for name in names}
    own = [Path(models.__file__).with_name(name) for name in model_names()]  # a folder, or a file less its suffix
    assert not any(path.with_suffix("").is_relative_to(source) for path in hashed for source in own)
