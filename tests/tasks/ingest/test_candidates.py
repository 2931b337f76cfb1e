from datetime import datetime

import pytest

from ktflow.errors import UserError
from ktflow.tasks.ingest.candidates import read_candidates


def test_candidates_keep_their_order_repeats_and_ids(save):
    text = "Student;Question;concepts;time;level\n9;02;b|a;31.01.2024;1,5\n;;;;\n007;1;;;2\n007;1;;;2\n"
    assert read_candidates(save(text)).to_dict(as_series=False) == {
        "student": ["9", "007", "007"],
        "question": ["02", "1", "1"],
        "concepts": [["a", "b"], [], []],
        "time": [datetime(2024, 1, 31), None, None],
        "level": [1.5, 2.0, 2.0],
    }


def test_candidates_may_be_questions_alone(save):
    assert read_candidates(save("question\nq1\n\nq2\n")).rows() == [("q1",), ("q2",)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("student,what\ns,q\n", "no column `question`"),
        ("student,question\ns,\n", "no question: .*line 2"),
        ("", "empty"),
    ],
)
def test_unusable_candidates_are_refused(save, text, expected):
    with pytest.raises(UserError, match=expected):
        read_candidates(save(text))
