import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.numpy

from ktflow.errors import UserError
from ktflow.registry.loading import load_tracer, version_files
from ktflow.registry.version import TRACER_FOLDER
from tests.kt_models.test_manual import NAME, SOURCE, file, register  # noqa: F401 (fixtures)

PLAIN_MLFLOW = """
import json, sys, mlflow, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
p = model.predict(pandas.read_parquet(sys.argv[2]))["p"].tolist()
print(json.dumps([p, sys.modules["ktflow"].__file__]))
"""


def files(store, number):
    with version_files(store, store.find(number)) as folder:
        return folder


def check_in_a_new_process(model_uri, run, folder, *flags, **environment):
    """Compares with what `evaluate` wrote, and returns where ktflow was imported from."""
    command = [sys.executable, *flags, "-c", PLAIN_MLFLOW, model_uri, run.table]
    done = subprocess.run(command, cwd=folder, env={"DO_NOT_TRACK": "1", **environment}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    p, source = json.loads(done.stdout)
    expected = pl.read_parquet(run.models["dkt"].folder.parent / "predictions.parquet")
    found = expected.join(pl.read_parquet(run.table).with_columns(found=pl.Series(p)), on=["student", "position"])
    assert len(found) == len(expected) > 0
    np.testing.assert_allclose(found["found"], found["p"], atol=1e-5)
    return source


@pytest.mark.slow
def test_a_moved_workspace_loads_and_registers_in_its_new_place(new_store, good_run, poor_run, tmp_path):
    old = new_store(good_run)
    moved = type(old)(shutil.move(old.root, tmp_path / "mlruns" / "100% #1?"), tracking_uri="")
    assert load_tracer(moved.root).name == "dkt"
    moved.add(poor_run)
    assert load_tracer(moved.root, "challenger").name == "dkt"
    assert not old.root.exists()
    check_in_a_new_process("models:/knowledge-tracer@champion", good_run, tmp_path, MLFLOW_TRACKING_URI=moved.uri)


def test_a_copy_uses_its_own_files(store, two_versions):
    shutil.rmtree(store.root / "mlruns")
    with pytest.raises(UserError, match="Keep mlruns/ beside"):
        load_tracer(store.root)
    assert load_tracer(two_versions.root).name == "dkt"


@pytest.mark.slow
def test_a_version_loads_where_ktflow_is_not_installed(two_versions, good_run, tmp_path):
    libraries = tmp_path / "libraries"
    libraries.mkdir()
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "ktflow" not in path.name:
            (libraries / path.name).symlink_to(path)
    model = shutil.copytree(files(two_versions, 2), tmp_path / "model")
    assert check_in_a_new_process(model, good_run, tmp_path, "-S", PYTHONPATH=libraries).startswith(str(model))


def test_a_newer_format_is_refused_by_name(store):
    description = files(store, 1) / TRACER_FOLDER / "model.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format_version": 99}))
    with store.connect() as client:
        client.set_model_version_tag(store.name, "2", "format_version", "98")
    with pytest.raises(UserError, match=r"version 1 \(dkt\).*format version 99.*Upgrade"):
        load_tracer(store.root, 1)
    with pytest.raises(UserError, match=r"version 2 \(dkt\).*format version 98.*Upgrade"):
        load_tracer(store.root, 2)


@pytest.mark.parametrize("name", ["weights.safetensors", "featurizer.json", "model.json"])
@pytest.mark.parametrize("content", [b"{", b"{}", safetensors.numpy.save({"other": np.zeros(1)})], ids=len)
def test_a_damaged_file_is_a_message(store, name, content):
    (files(store, 1) / TRACER_FOLDER / name).write_bytes(content)
    with pytest.raises(UserError, match=r"version 1"):
        load_tracer(store.root)


def test_a_users_model_is_refused_once_an_edit_changes_its_predictions(file, new_store, make_run, school_log):  # noqa: F811
    store = new_store(make_run(school_log, models=[NAME], epochs=1))

    def load_after_writing(source):
        file.write_text(source)
        del sys.modules[NAME]
        return load_tracer(store.root)

    assert load_after_writing(f"{SOURCE}# A comment.\n").name == NAME
    with pytest.raises(UserError, match=r"version 1.*no longer predicts"):
        load_after_writing(SOURCE.replace("nn.ReLU()", "nn.Tanh()"))
