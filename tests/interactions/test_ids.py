"""Spellings that only a whole column can settle."""

import polars as pl
import pytest

from ktflow.interactions.conventions import Conventions
from ktflow.interactions.frames import Reading, read_history

TIMED = "student,question,correct,time\n"


def concepts_of(read, cells, **options):
    log = pl.DataFrame({"student": "s", "question": range(len(cells)), "skills": cells, "correct": 1})
    return read(log.write_csv(), **options)


@pytest.mark.parametrize("names", [("3", "7", "12"), ("k3", "k7", "k12"), ("area", "ratio", "angles")])
@pytest.mark.parametrize(
    "spell",
    [
        *(separator.join for separator in ("|", ";", "; ", ",", ", ", " ", "~~", "_")),
        lambda items: str(list(items)),
        lambda items: str(tuple(items)),
        lambda items: f"[{', '.join(items)}]",
        lambda items: f"[{' '.join(map(repr, items))}]",
        lambda items: f"{{{','.join(items)}}}",
    ],
)
def test_lists_of_concepts_are_split(read, names, spell):
    a, b, c = names
    sets = [[a, b], [a], [b, c], [c], [a, b, c]]
    assert concepts_of(read, list(map(spell, sets)))["concepts"] == list(map(sorted, sets))


@pytest.mark.parametrize(
    "names",
    [
        ["Adding Fractions", "Dividing Fractions", "Fractions", "Adding Decimals"],
        ["skill_1", "skill_2", "skill_3"],
        ["1_1", "1_2", "2_1", "2_2"],
        ["Mean, median and mode", "Ratio, rate and proportion", "Area"],
        ["Chapter 1, Section 2", "Chapter 1, Section 3", "Chapter 2, Section 2"],
        ["Unit 1", "Unit 2", "Unit 3"],
        ["(optional)", "Area (circle)", "[draft]", "Volume", "Angles"],
        ["1.0", "1.1", "1", "2.0"],
    ],
)
def test_names_that_hold_such_marks_stay_whole(read, names):
    assert concepts_of(read, names)["concepts"] == [[name] for name in names]


def test_the_account_says_which_it_took_and_the_user_can_overrule_it(read):
    assert "lists joined by ','" in concepts_of(read, ["3,7", "3"]).account.describe()
    assert concepts_of(read, ["3,7", "3"], concept_separator="|")["concepts"] == [["3,7"], ["3"]]
    assert concepts_of(read, ["a/b"], concept_separator="/")["concepts"] == [["a", "b"]]


def test_a_request_may_join_a_models_concepts_in_any_way():
    frame = pl.DataFrame({"question": list("abcd"), "concepts": ["x,y", "{x,y}", "x y", "x z"], "correct": 1})
    table, _ = read_history(frame, Reading(concepts={"x", "y", "x y"}))
    assert table["concepts"].to_list() == [["x", "y"], ["x", "y"], ["x y"], ["x z"]]


def test_ids_that_became_floats_on_one_day_are_the_same_ids(read):
    header = "student,question,skill,correct\n"
    log = read({"1.csv": header + "12,5,3,0\n", "2.csv": header + "12.0,5.0,3.0,1\n"})
    assert log.table.select("student", "question", "concepts").rows() == [("12", "5", ["3"])] * 2
    assert read(header + "12.0,5.0,3.0,1\n")["student"] == ["12.0"]
    frame = pl.DataFrame({"question": ["5.0"], "correct": 1})
    assert read_history(frame, Reading(conventions=log.roles.conventions))[0]["question"].to_list() == ["5"]


def test_a_time_column_of_seconds_taken_never_orders_the_answers(read, refusal):
    rows = ["s,a,0,41", "s,b,1,7", "s,c,1,19"]
    assert "--outcome time" in refusal(TIMED + "\n".join(rows))
    dated = TIMED.replace("\n", ",day\n") + "".join(f"{row},2024-03-1{day}\n" for day, row in enumerate(rows))
    for log in (read(dated), read(TIMED + "\n".join(rows), outcome=["time"])):
        assert (log["question"], log["log_time"]) == (["a", "b", "c"], [41, 7, 19])
        assert log.roles.conventions.time_is_duration
    frame = pl.DataFrame({"question": list("abc"), "correct": 1, "time": [41, 7, 19]})
    table, _ = read_history(frame, Reading({"log_time": False}, Conventions(time_is_duration=True)))
    assert table.select("question", "log_time").rows() == [("a", 41), ("b", 7), ("c", 19)]


@pytest.mark.parametrize("times", [("2024-03-02T09:00:00", "2024-03-01T09:00:00"), (1709370000000, 1709283600000)])
def test_times_are_found_under_any_name_but_a_date_of_birth_is_none(read, times):
    log = read("student,question,correct,born,loggedAt\ns,b,1,2011-05-20,{}\ns,a,1,2011-05-20,{}\n".format(*times))
    assert (log["question"], log.account.fields["time"]) == (["a", "b"], "loggedAt")
    assert "time" not in read("student,question,correct,born\ns,b,1,2011-05-20\ns,a,1,2011-05-20\n").table


def test_overlapping_exports_count_once_whatever_their_row_numbers(read):
    a, b, c = (f"s,{question},1,2024-03-0{day} 09:00\n" for day, question in enumerate("abc", 1))
    for column in ("row", "order"):
        files = {"1.csv": f"{column},{TIMED}1,{a}2,{b}", "2.csv": f"{column},{TIMED}1,{b}2,{c}"}
        assert read(files)["question"] == ["a", "b", "c"]
