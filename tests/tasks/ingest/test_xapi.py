import json
from datetime import datetime

import pytest

ANN = {"account": {"name": "ann", "homePage": "https://school.example"}}


def statement(minute, target, result=None, verb="answered", actor=ANN, **more):
    return {
        "id": f"id{minute}",
        "actor": actor,
        "verb": {"id": f"https://verbs.example/{verb}"},
        "object": {"id": target},
        "timestamp": f"2024-05-01T10:{minute:02}:00.000Z",
        "attachments": [{"length": 3}],
        **({"result": result} if result else {}),
        **more,
    }


IN_QUIZ = {"context": {"contextActivities": {"parent": [{"id": "quiz"}]}}}
STATEMENTS = [
    statement(1, "film", verb="watched"),
    statement(2, "q1", {"success": False, "score": {"scaled": 1}, "duration": "PT1M2.5S"}, **IN_QUIZ),
    statement(4, "q2", {"score": {"scaled": 1.0}}),
    statement(6, "q3", {"score": {"raw": 1, "min": 0, "max": 3}}),
    statement(8, "q4", {"success": True}),
    statement(10, "q5", {"success": False}, verb="skipped"),
    statement(12, "q6", {"completion": False}),
    statement(14, "quiz", {"success": True}, verb="passed"),
    statement(16, "q1", {"score": {"raw": 3, "max": 3}}, actor={"mbox": "mailto:bo@school.example"}),
    statement(18, "id8", verb="voided"),
]
SAVED = {
    "an array": json.dumps(STATEMENTS),
    "newest first, under a key": json.dumps({"statements": STATEMENTS[::-1], "more": ""}, indent=1),
    "one a line": "\n".join(map(json.dumps, STATEMENTS)),
    "wrapped by the store": json.dumps([{"_id": 1, "statement": one} for one in STATEMENTS]),
    "one sent again": json.dumps([*STATEMENTS, STATEMENTS[2] | {"timestamp": "2024-05-01T11:00:00Z"}]),
    "one a file": {f"{number}.json": json.dumps(one) for number, one in enumerate(STATEMENTS)},
}


@pytest.mark.parametrize("way", SAVED)
def test_only_answers_that_stand_are_kept(read, way):
    log = read(SAVED[way])
    assert log.table.select("student", "question", "correct", "response_time").rows() == [
        ("ann", "q1", 0, 62.5),
        ("ann", "q2", 1, None),
        ("ann", "q3", 0, None),
        ("mailto:bo@school.example", "q1", 1, None),
    ]
    assert (log.account.format, log["time"][0]) == ("xapi", datetime(2024, 5, 1, 10, 2))
    assert log.account.dropped["voided"].rows == 1


def test_a_raw_score_without_a_maximum_needs_a_pass_mark(read, refusal):
    text = json.dumps([statement(1, "q1", {"score": {"raw": 80}}), statement(3, "q2", {"score": {"raw": 20}})])
    assert "--pass-mark" in refusal(text)
    assert read(text, pass_mark=50)["correct"] == [1, 0]


def test_malformed_statements_are_dropped(read):
    odd = [statement(3, "q2", {"success": True}, actor="ann"), statement(5, "q3", "yes"), {"note": 1}]
    log = read(json.dumps([statement(1, "q1", {"success": True}), *odd]))
    assert (log["question"], log.account.rows_dropped) == (["q1"], 3)
