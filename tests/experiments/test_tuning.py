import json

import polars as pl
import pytest

from ktflow.errors import UserError
from ktflow.workspace.plan import plan_run

SET = {"screen.trees": 2, "dkt.train.epochs": 2, "dkt.train.learning_rate": 1e-6}
SPACE = {
    "dkt.train.learning_rate": {"low": 1e-5, "high": 0.1, "log": True},
    "dkt.network.width": {"low": 2, "high": 8},
    "dkt.train.optimizer": ["adamw", "muon"],
}


def tune(lab, trials, space=SPACE):
    return lab.write(set=SET, tune={"trials": trials, "space": space}).run()


def attempts(lab):
    return lab.read("attempts").drop("wall_seconds", "cpu_seconds")


@pytest.fixture(scope="module")
def tuned(empty_lab, tmp_path_factory):
    lab = empty_lab.copy(tmp_path_factory.mktemp("tuned") / "lab")
    tune(lab, 9)
    return lab


def test_poor_attempts_are_pruned_and_nobody_is_evaluated(tuned):
    assert set(attempts(tuned).select("status", "epochs").rows()) == {("finished", 2), ("pruned", 1)}
    assert tuned.made("evaluate") == 0
    assert len(tuned.runs()[1]) == 10


def test_the_best_parameters_pasted_into_params_yaml_give_the_best_score(tuned, tmp_path):
    lab = tuned.copy(tmp_path / "lab")
    best = attempts(lab).filter(status="finished").sort("valid_auc").row(-1, named=True)
    assert best["attempt"] > 0
    plan = plan_run(lab.root, b"models: [dkt]\n" + (lab.out / "best.yaml").read_bytes())
    assert plan["dkt"]["train"]["optimizer"] == json.loads(best["dkt.train.optimizer"])

    lab.write(set={"dkt": plan["dkt"], "screen": plan["screen"]}).run()
    assert lab.read("trials")["valid_auc"].item() == pytest.approx(best["valid_auc"], abs=1e-4)


def test_a_resumed_search_is_the_unbroken_one_whatever_the_test_students_answered(tuned, lab):
    split = pl.read_parquet(next((tuned.trials / "split").glob("*/split.parquet")), glob=False)
    tested = pl.col("student").is_in(split.filter(split="test")["student"].implode())
    log = pl.read_csv(lab.root / "log.csv")
    log.with_columns(correct=pl.when(tested).then(1 - pl.col("correct")).otherwise("correct")).write_csv(
        lab.root / "log.csv"
    )
    assert len(tune(lab, 6)) == 7
    assert len(tune(lab, 9)) == 3
    assert attempts(lab).equals(attempts(tuned))
    assert len(lab.runs()[1]) == 10


def test_a_failed_attempt_does_not_end_the_search(lab):
    with pytest.raises(UserError, match="2 of 3 attempts failed"):
        tune(lab, 2, {"dkt.train.learning_rate": [1e30]})
    assert "learning_rate: 1e-06" in (lab.out / "best.yaml").read_text()
