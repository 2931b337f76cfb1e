"""What the first release stored opens whole. Its own code, taken from git, writes the workspace."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from ruamel.yaml import YAML

from ktflow.registry.loading import load_tracer
from ktflow.registry.store import open_store
from tests.workspace.test_forget import GONE, STAYS, holding
from tests.workspace.test_run import stages_run

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]
RELEASE = "174ccc6"
MODELS = ["dkt", "deckt", "maskt", "fused", "akt"]
OWN_STAGE = "  # Ours.\n  count: {cmd: ls reports > count.txt, deps: [reports/metrics.json], outs: [count.txt]}\n"
PLAIN_MLFLOW = """
import json, sys, mlflow, pandas
log = pandas.read_parquet("work/interactions.parquet")
models = (mlflow.pyfunc.load_model(f"models:/knowledge-tracer/{number}") for number in range(1, 6))
json.dump([model.predict(log)["p"].tolist() for model in models], open(sys.argv[1], "w"))
assert sys.modules["ktflow"].__file__.startswith(sys.argv[2])
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory, shell):
    """Five versions, of which the first was promoted by hand, beside a stage and a comment of the user's."""
    archive = subprocess.run(["git", "archive", RELEASE, "ktflow", "dvc.yaml"], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"not a git checkout that has {RELEASE}")
    code, root = tmp_path_factory.mktemp("code"), tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=code, check=True)

    def kt(*arguments):
        return shell(root, sys.executable, "-P", "-m", "ktflow.cli", *arguments, env={"PYTHONPATH": str(code)})

    kt("simulate", "--students", 80, "--mean-length", 40, "--out", "logs/day1.csv")
    short = [f"--set={name}.train.epochs=1" for name in MODELS] + ["--set=deckt.pretrain.epochs=1", "--set=seed=7"]
    kt("run", "--data", "logs", "--context", "device", "--models", ",".join(MODELS), *short)
    kt("promote", "1", "--force")
    assert "workspace_format: 1" in (root / "dvc.yaml").read_text()
    for name, text in {"dvc.yaml": OWN_STAGE, "params.yaml": "# Ours.\n"}.items():
        (root / name).write_text((root / name).read_text() + text)
    return root


@pytest.fixture
def root(released, tmp_path):
    return shutil.copytree(released, tmp_path / "upgraded")


def assert_predicts_as_it_did(released, name, p):
    stored = pl.read_parquet(released / f"reports/predictions/{name}.parquet")
    table = pl.read_parquet(released / "work/interactions.parquet").with_columns(now=pl.Series(p))
    both = stored.join(table, on=["student", "position"])
    assert len(both) == len(stored) > 0
    np.testing.assert_allclose(both["now"], both["p"], rtol=0, atol=1e-5)


def test_every_version_predicts_as_it_did_through_ktflow_and_through_mlflow(released, root, shell, tmp_path):
    store = {"MLFLOW_TRACKING_URI": open_store(root).uri}
    shell(root, sys.executable, "-c", PLAIN_MLFLOW, tmp_path / "p.json", CHECKOUT, env=store)
    log = pl.read_csv(root / "logs/day1.csv").sort("student", "time")
    for name, through_mlflow in zip(MODELS, json.loads((tmp_path / "p.json").read_text()), strict=True):
        assert_predicts_as_it_did(released, name, through_mlflow)
        assert_predicts_as_it_did(released, name, load_tracer(root, name).score(log)["p"])


@pytest.mark.filterwarnings("ignore:Fewer than")
def test_every_version_gives_mastery_and_recommendations(root):
    for name in MODELS:
        tracer = load_tracer(root, name)
        a, b = tracer.concepts[:2]
        history = [{"question": f"new{n}", "concepts": a if n < 10 else b, "correct": n < 10} for n in range(20)]
        mastery = dict(tracer.mastery(history, at="2030-01-01").select("concept", "mastery").rows())
        assert mastery[a] - mastery[b] > 0.2
        assert len(tracer.recommend(history)) and len(tracer.recommend([], target=0.6))


@pytest.mark.parametrize("commands", [("kt run", "dvc repro"), ("dvc repro", "kt run", "dvc repro")])
def test_the_workspace_goes_on_with_its_parameters_versions_and_aliases(released, root, shell, commands):
    (root / "logs/day2.csv").write_text("student,question,correct,time\nnew,q1,1,2025-01-01\nnew,q2,0,2025-01-02\n")
    first, *later = (shell(root, *command.split()) for command in commands)
    assert {"train@akt", "count"} <= set(stages_run(first))
    assert stages_run(later[-1]) == ["check", "register"]

    assert (root / "params.yaml").read_bytes() == (released / "params.yaml").read_bytes()
    pipeline, fresh = YAML().load(root / "dvc.yaml"), YAML().load(CHECKOUT / "dvc.yaml")
    assert "# Ours." in (root / "dvc.yaml").read_text() and pipeline["stages"].pop("count")
    assert json.loads(json.dumps(pipeline)) == json.loads(json.dumps(fresh))
    before, store = open_store(released), open_store(root)
    # Until it is migrated, the pipeline registers models as they were trained.
    assert store.newest(20)[-5:] == before.newest(10) and len(store.newest(20)) == 5 * len(commands)
    assert store.aliases()["champion"] == 1 and store.aliases()["challenger"] > 5

    assert "Verdict" in shell(root, "kt", "review")
    shell(root, "kt", "restore", "champion", "--out", "restored")
    table = "interactions.parquet"
    assert (root / "restored" / table).read_bytes() == (released / "work" / table).read_bytes()


def test_the_python_names_that_its_manual_shows_still_work(released):
    import ktflow.errors
    from ktflow.tasks.graph import load_graph
    from ktflow.tasks.ingest.layout import Layout, named
    from ktflow.tasks.simulate import simulate

    assert ktflow.Tracer.load(released / "work/models/fused").name == "fused"
    assert issubclass(ktflow.errors.UserError, Exception)
    assert load_graph(released / "work/graph").validate()
    assert simulate(3, 1).log["student"].n_unique() == simulate(3, 1).mastery["student"].n_unique() == 3
    assert Layout("answers", signature=("login",), fields=named("student", "login")).fields["student"]


def test_a_student_can_be_forgotten(root, shell):
    assert holding(root, GONE)
    shell(root, "kt", "forget", GONE, "--yes")
    assert not holding(root, GONE) and holding(root, STAYS)
