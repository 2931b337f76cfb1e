"""The model of docs/adding-a-model.md, taken from the page and registered as the page says."""

import re
import sys
from pathlib import Path

import polars as pl
import pytest

from ktflow.errors import UserError
from ktflow.kt_models import MODEL_PATHS, model_class, registered_models
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.system.hashes import code_files
from tests import test_leaks
from tests.kt_models import test_contract
from tests.workspace.test_run import stages_run

CHECKOUT = Path(__file__).parents[2]
MANUAL = (CHECKOUT / "docs" / "adding-a-model.md").read_text()
SOURCE, PYPROJECT = (re.search(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1] for language in ("python", "toml"))
NAME = "from_the_manual"


@pytest.fixture
def register(monkeypatch):
    """Sets KT_MODELS in this process."""

    def set_paths(*paths):
        monkeypatch.setenv(MODEL_PATHS, ":".join(map(str, paths)))
        registered_models.cache_clear()

    monkeypatch.setattr(sys, "path", list(sys.path))
    yield set_paths
    registered_models.cache_clear()
    sys.modules.pop(NAME, None)


@pytest.fixture
def file(tmp_path, register):
    (path := tmp_path / f"{NAME}.py").write_text(SOURCE)
    register(path)
    return path


def test_it_takes_under_50_lines():
    assert len(SOURCE.splitlines()) < 50


def test_it_learns_and_keeps_the_contract(file, make_run, school_log, build, training_rows, batch):
    learnt = make_run(school_log, models=[NAME], epochs=4)
    test_contract.test_it_learns(learnt, NAME)
    test_contract.test_a_student_is_predicted_alike_alone_and_in_a_batch(learnt, training_rows, batch, NAME)
    test_contract.test_no_prediction_in_training_reads_its_own_or_a_later_answer(build, batch, NAME)
    test_contract.test_a_long_history_is_scored_in_full_and_alike_in_part(learnt, NAME)
    test_contract.test_work_and_memory_grow_no_faster_than_the_history_and_the_candidates(build, training_rows, NAME)


def test_it_keeps_every_rule_against_leaks(file, make_run, school_log):
    runs = test_leaks.Runs(make_run, school_log, [NAME])
    for rule in test_leaks.RULES:
        rule(runs, NAME)


def test_a_saved_model_whose_code_is_gone_says_what_it_needs(file, register, make_run, school_log):
    folder = make_run(school_log, models=[NAME], epochs=1).models[NAME].folder
    register()
    del sys.modules[NAME]
    file.unlink()
    with pytest.raises(UserError, match=f"{NAME}.* Name its file or folder in KT_MODELS"):
        Tracer.load(folder)


def test_its_code_is_its_package_and_what_it_imports_from_beside_it(tmp_path, register):
    files = {f"{NAME}/__init__.py": "from .net import MODEL", f"{NAME}/net.py": f"import beside\n{SOURCE}"}
    (tmp_path / NAME).mkdir()
    for name, text in (files | {"beside.py": "", "unused.py": ""}).items():
        (tmp_path / name).write_text(text)
    register(tmp_path / NAME)
    found = code_files(registered_models()[NAME].module)
    assert {name for name in found if not name.startswith("ktflow/")} == {*files, "beside.py"}
    assert "ktflow/kt_models/layers/history.py" in found


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("dkt.py", SOURCE, "Rename the model 'dkt'"),
        ("json.py", SOURCE, "named like no other module"),
        ("my model.py", SOURCE, "must be a Python file or package"),
        ("absent.py", None, "must be a Python file or package"),
        (f"{NAME}.py", "", "must export its class as MODEL"),
        (f"{NAME}.py", "import lacking", "No module named 'lacking'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_named(tmp_path, register, name, text, message):
    if text is not None:
        (tmp_path / name).write_text(text)
    register(tmp_path / name)
    with pytest.raises(UserError, match=message):
        model_class(NAME)


@pytest.mark.slow
def test_the_contract_suite_takes_it_up(file, shell):
    printed = shell(CHECKOUT, "pytest", "tests/kt_models/test_devices.py", "-k", NAME)
    assert "2 passed" in printed


@pytest.mark.slow
def test_from_a_package_it_is_trained_cached_by_its_code_registered_and_served(
    workspace, tmp_path, shell, start_server
):
    (project := tmp_path / "project/my_models").mkdir(parents=True)
    files = {"../pyproject.toml": PYPROJECT, "__init__.py": "", "gru.py": SOURCE}
    for name, text in files.items():
        (project / name).write_text(text)
    shell(tmp_path, sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", project.parent)
    installed = {"PYTHONPATH": str(tmp_path / "site")}

    short = ("--models", "dkt,gru", "--set", "gru.train.epochs=1")
    assert "gru as version 2" in shell(workspace, "kt", "run", *short, env=installed)
    assert stages_run(shell(workspace, "dvc", "repro", env=installed)) == ["check", "register"]
    (tmp_path / "site/my_models/gru.py").write_text(f"{SOURCE}# changed\n")
    again = stages_run(shell(workspace, "dvc", "repro", env=installed))
    assert again == [
        "check",
        "snapshot",
        "pretrain@gru",
        "train@gru",
        "evaluate@gru",
        "update@gru",
        "report",
        "register",
    ]

    candidates = [{"question": pl.read_csv(workspace / "logs/day1.csv", glob=False)["question"][0]}]
    script = f"import ktflow; print(ktflow.Tracer.load('work/updated/gru/served').predict([], {candidates})['p'][0])"
    expected = float(shell(workspace, sys.executable, "-c", script, env=installed).split()[-1])
    with start_server("ktflow.cli", "serve", "--workspace", workspace, "--model", "gru", **installed) as service:
        answer = service.post("/predict", json={"history": [], "candidates": candidates}).json()
    assert answer["predictions"][0]["p"] == pytest.approx(expected, abs=1e-5)

    refusal = shell(workspace, "kt", "score", "logs", "--out", "p.csv", "--model", "gru", fails=True)
    assert "Install the package my-models" in refusal
    script = (
        "import mlflow; print(mlflow.pyfunc.load_model('models:/knowledge-tracer/2').unwrap_python_model().tracer.name)"
    )
    assert shell(workspace, sys.executable, "-c", script, env={"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}).endswith(
        "gru\n"
    )
