import json

import pytest

from ktflow.registry.outlook import Outlook
from ktflow.tasks.register.summary import describe_results, results_table


@pytest.mark.parametrize(("students", "cautioned"), [(4, True), (29, True), (30, False)])
def test_results_count_the_scored_test_students_and_caution_when_few(students, cautioned, tmp_path):
    accepted, metrics = tmp_path / "accepted.json", tmp_path / "metrics.json"
    accepted.write_text(json.dumps({"path": "logs", "interactions": 99, "simulated": False}))
    figures = dict.fromkeys(("auc", "auc_low", "auc_high", "accuracy", "log_loss", "ece"), 0.5) | {
        "n": 99,
        "students": students,
    }
    metrics.write_text(json.dumps({"dkt": {"valid": figures, "test": figures}}))
    assert [row["test students"] for row in results_table(metrics)] == [str(students)]
    printed = describe_results(metrics, accepted, Outlook({}, {}, {"simulated": False}))
    assert (f"Caution: these figures rest on {students} students" in printed) == cautioned
