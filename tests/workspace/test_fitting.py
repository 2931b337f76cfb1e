import json
import tempfile

import polars as pl
import pytest

import ktflow
from ktflow.errors import UserError
from ktflow.registry.loading import load_tracer

TINY = {"dkt.train.epochs": 2, "screen.trees": 5}


@pytest.fixture(scope="module")
def log(finished_workspace):
    return pl.read_csv(finished_workspace / "logs/day1.csv", glob=False)


@pytest.mark.parametrize("kind", ["polars", pytest.param("pandas", marks=pytest.mark.slow)])
def test_it_equals_kt_run_shows_progress_and_leaves_no_file(
    finished_workspace, log, tmp_path, monkeypatch, capsys, kind
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    tracer = ktflow.fit(log if kind == "polars" else log.to_pandas(), model="dkt", params=TINY)
    assert "dkt train, epoch 2" in capsys.readouterr().out
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert tracer.metrics == json.loads((finished_workspace / "reports/metrics/dkt.json").read_text())
    served = load_tracer(finished_workspace)
    tracer.save("saved")
    for own in (tracer, ktflow.Tracer.load("saved")):
        assert own.score(log).equals(served.score(log)) and own.mastery(log).equals(served.mastery(log))
        assert own.metrics == tracer.metrics
    tracer.save("saved")
    (tmp_path / "saved/notes.txt").write_text("mine")
    with pytest.raises(UserError, match="new or empty"):
        tracer.save("saved")
    assert (tmp_path / "saved/notes.txt").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "fuse"}, "Did you mean fused"),
        ({"params": {"fused.train.epoch": 1}}, "Did you mean fused.train.epochs"),
        ({"map": {"student": "who"}}, "no column 'who'"),
        ({"pas_mark": 1}, "Did you mean data.pass_mark"),
    ],
)
def test_mistakes_are_named(log, capsys, options, message):
    with pytest.raises(UserError, match=message):
        ktflow.fit(log, progress=False, **options)
    assert not capsys.readouterr().out
