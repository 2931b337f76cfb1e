"""The model of docs/adding-a-model.md, taken from the page and registered as the page says."""

import re
import sys
from pathlib import Path

import pytest

from ktflow import models
from tests import test_leaks
from tests.models import test_contract

MANUAL = Path(__file__).parents[2] / "docs" / "adding-a-model.md"
SOURCE = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
NAME = "from_the_manual"


@pytest.fixture(scope="module", autouse=True)
def registered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / f"{NAME}.py").write_text(SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(models, "__path__", [*models.__path__, str(folder)])
        yield
    sys.modules.pop(f"{models.__name__}.{NAME}", None)


def test_it_takes_under_50_lines():
    assert len(SOURCE.splitlines()) < 50


def test_it_learns_and_keeps_the_contract(make_run, school_log, build, training_rows, batch):
    learnt = make_run(school_log, models=[NAME], epochs=4)
    test_contract.test_it_learns(learnt, NAME)
    test_contract.test_a_student_is_predicted_alike_alone_and_in_a_batch(learnt, training_rows, batch, NAME)
    test_contract.test_no_prediction_in_training_reads_its_own_or_a_later_answer(build, batch, NAME)
    test_contract.test_a_long_history_is_scored_in_full_and_alike_in_part(learnt, NAME)
    test_contract.test_work_and_memory_grow_no_faster_than_the_history_and_the_candidates(build, training_rows, NAME)


def test_it_keeps_every_rule_against_leaks(make_run, school_log):
    runs = test_leaks.Runs(make_run, school_log, [NAME])
    for rule in test_leaks.RULES:
        rule(runs, NAME)
