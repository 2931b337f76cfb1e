"""Sequence files whose lines come in other numbers and orders."""

import random
from itertools import permutations

import pytest


def student(seed):
    draw = random.Random(seed)
    questions = draw.sample(range(100, 130), 12 + seed % 5)
    return {
        "question": questions,
        "concept": [question % 4 + 2 for question in questions],
        "answer": [draw.randint(0, 1) for _ in questions],
        "time": [1706709900 + 60 * step + draw.randint(0, 20) for step in range(len(questions))],
        "seconds": [draw.randint(5, 40) for _ in questions],
        "hinted": [draw.randint(0, 1) for _ in questions],
    }


STUDENTS = {f"s{seed}": student(seed) for seed in range(8)}
ANSWERS = [
    (name, str(question), [str(concept)], answer)
    for name, one in STUDENTS.items()
    for question, concept, answer in zip(one["question"], one["concept"], one["answer"], strict=True)
]


def written(*lines, heading="{name},{length}"):
    return "".join(
        heading.format(name=name, length=len(one["answer"]))
        + "\n"
        + "".join(",".join(map(str, one.get(line, ["NA"]))) + "\n" for line in lines)
        for name, one in STUDENTS.items()
    )


def answers(log):
    return log.table.select("student", "question", "concepts", "correct").rows()


@pytest.mark.parametrize(
    "lines",
    [
        *permutations(("question", "concept", "answer")),
        ("concept", "time", "answer", "question"),
        ("time", "question", "concept", "answer", "seconds"),
        ("concept", "question", "answer", "time", "seconds"),
        ("question", "concept", "answer", "time", "seconds", "hinted"),
        ("question", "concept", "answer", "none", "none", "hinted", "seconds"),
    ],
)
def test_the_values_tell_the_lines_apart(read, lines):
    log = read(written(*lines))
    assert answers(log) == ANSWERS
    assert ("time" in log.table) == ("time" in lines)


@pytest.mark.parametrize("heading", ["{length},{name}", "{name}\n{length}", "('{name}',),{length}", "{name}"])
def test_headings(read, heading):
    assert answers(read(written("question", "concept", "answer", heading=heading))) == ANSWERS


def test_lines_that_the_values_do_not_tell_apart_can_be_named(read, refusal):
    text = written("hinted", "question", "concept", "answer")
    assert all(part in refusal(text) for part in ("which line holds the answers", "line 3: 1", "correct=line4"))
    assert answers(read(text, map={"correct": "line5"})) == ANSWERS
    assert answers(read(text, map={"question": "3", "concepts": "4", "correct": "5"})) == ANSWERS
    assert "no line 9" in refusal(text, map={"correct": "line9"})
    assert "questions from the concepts" in refusal(written("question", "answer", "seconds"))


def test_pyedmine_names_its_lines(read):
    names = "user_id,school_id,seq_len;correctness_seq,use_time_seq,question_seq,concept_seq\n"
    log = read(names + written("answer", "seconds", "question", "concept", heading="{name}\n4\n{length}"))
    assert (answers(log), log.roles.columns) == (ANSWERS, {"use_time_seq": "outcome"})


@pytest.mark.parametrize(
    "text",
    [
        "7,4\n5,6,-1,-1\n1,0,-1,-1\n",
        "7,2\n5,6,0,0\n1,0,0,0\n",
        "7,3\n5,9,6\n1,,0\n",
        "user_id,seq_len;question_seq,correctness_seq,mask_seq\n7\n4\n0,0,5,6\n0,0,1,0\n0,0,1,1\n",
        "user_id,seq_len;question_seq,correctness_seq\n7\n2\n5,6,0,0\n1,0,0,0\n",
    ],
)
def test_padding_and_blanks_are_no_answers(read, text):
    assert read(text).table.select("student", "question", "correct").rows() == [("7", "5", 1), ("7", "6", 0)]


def test_a_semicolon_within_a_value_is_no_separator(read):
    log = read("s1,2\nx=2;y,x=3\n[Rule: a; b],[Rule: c; d; e]\n1,0\nNA\nNA\n")
    assert (log["question"], log["concepts"]) == (["x=2;y", "x=3"], [["[Rule: a; b]"], ["[Rule: c; d; e]"]])
