"""Order, merging and dropping."""

import pytest

from ktflow.interactions.account import Account

HEADER = "student,question,concepts,correct"


@pytest.mark.parametrize(
    "orders",
    [
        ("10", "9", "100"),
        ("1.5", "1.25", "2"),
        ("a10", "a9", "b1"),
        ("9007199254740993", "9007199254740992", "19007199254740992"),
        ("2024-01-01 10:00:00.5", "2024-01-01 10:00:00.25", "2024-01-02 09:00:00"),
    ],
)
def test_order_ids_sort_by_value(read, orders):
    log = "student,question,correct,order\n" + "".join(f"s,{q},1,{o}\n" for q, o in zip("bac", orders, strict=True))
    assert read(log)["question"] == ["a", "b", "c"]


def test_order_column_with_other_values_is_refused(refusal):
    assert "'late' (log.csv, line 3)" in refusal("student,question,correct,order\ns,a,1,1\ns,b,1,late\n")
    assert "time=COLUMN" in refusal("student,question,correct,order\ns,a,1,10/2/2024\ns,b,1,9/2/2024\n")


def test_scattered_rows_are_ordered_by_time_and_ties_keep_the_files_order(read):
    log = read(
        "student,question,correct,time\nt,x,1,5\ns,z,1,20\ns,y,0,20\nt,w,0,1\ns,v,1,3\ns,u,1,20\n", map={"time": "time"}
    )
    assert log.table.select("student", "position", "question").rows() == [
        *[("s", 0, "v"), ("s", 1, "z"), ("s", 2, "y"), ("s", 3, "u")],
        *[("t", 0, "w"), ("t", 1, "x")],
    ]


def test_order_column_wins_over_time(read):
    assert read("student,question,correct,time,order\ns,b,1,1,2\ns,a,1,2,1\n")["question"] == ["a", "b"]


@pytest.mark.parametrize("key", ["time", "order"])
def test_row_without_its_key_stays_after_the_row_before_it(read, key):
    log = read(f"student,question,correct,{key}\ns,c,1,9\ns,d,1,\ns,a,1,2\ns,b,1,\ns,b,1,\n")
    assert log["question"] == ["a", "b", "b", "c", "d"]
    assert [tally.rows for tally in log.account.noted.values()] == [3]


@pytest.mark.parametrize("key", ["time", "order"])
def test_a_row_a_skill_is_one_answer(read, key):
    log = read(f"{HEADER},{key}\ns,q,b,1,1\ns,r,b,0,2\ns,q,a,1,1\ns,q,,1,1\n", map={key: key})
    assert log["concepts"] == [["a", "b"], ["b"]]
    assert log.account.merged["another concept of the same answer"].rows == 2


def test_without_questions_rows_that_share_an_order_id_are_one_answer_or_if_they_differ_a_bundle(read):
    assert read("student,skill,correct,order\ns,a,1,1\ns,b,1,1\ns,a,0,2\n")["question"] == ["a|b", "a"]
    first, second, third = read("student,skill,correct,order\ns,a,1,1\ns,b,0,1\ns,a,0,2\n")["bundle"]
    assert first == second != third


def test_with_an_order_id_a_repeated_row_counts_once(read):
    log = read(f"{HEADER},order\ns,q,a,0,1\ns,q,a,0,1\ns,q,a,0,2\n")
    assert log["position"] == [0, 1]
    assert log.account.merged["a repeated row"].examples == ["log.csv, line 3: student 's', question 'q', correct '0'"]


def test_without_an_order_id_equal_rows_are_two_tries_but_overlapping_exports_are_not(read):
    monday = f"{HEADER},time\ns,p,a,1,1\ns,q,a,0,2\ns,q,a,0,2\n"
    tuesday = f"{HEADER},time,hints\ns,q,a,0,2,0\ns,q,a,0,2,0\ns,q,a,0,2,0\ns,r,a,1,3,1\n"
    assert read(monday)["question"] == ["p", "q", "q"]
    assert read({"1.csv": monday, "2.csv": tuesday})["question"] == ["p", "q", "q", "q", "r"]


def test_files_without_order_or_time_follow_their_numbers(read):
    log = read({"day10.csv": f"{HEADER}\ns,b,,1\ns,c,,1\n", "day2.csv": f"{HEADER}\ns,a,,1\ns,b,,1\n"})
    assert log["question"] == ["a", "b", "c"]


def test_dropped_rows_are_counted_by_reason(read):
    log = read(f"{HEADER}\ns,q,a,1\n,q,a,1\ns,,a,1\ns,q,a,\ns,q,a,NaN\n,,,\n{HEADER}\n")
    assert {reason: tally.rows for reason, tally in log.account.dropped.items()} == {
        "empty row": 1,
        "the header again": 1,
        "no student (student)": 1,
        "no question (question)": 1,
        "no outcome (blank correct)": 2,
    }
    assert "Read 7 rows = 1 interactions + 0 merged + 6 dropped" in log.account.describe()
    assert Account.from_json(log.account.to_json()) == log.account


def test_logs_with_nothing_to_learn_from_are_refused(refusal):
    assert "2 for no outcome (blank correct)" in refusal(f"{HEADER}\ns,q,a,\ns,r,a,\n")
    assert "a header and no rows" in refusal(f"{HEADER}\n")
    assert "is empty" in refusal("")
    assert "is empty" in refusal({"README.md": "notes"})


def test_a_row_a_skill_is_one_answer_though_its_rows_have_ids_of_their_own(read):
    text = f"{HEADER},time,id\ns,q,a,0,1,1\ns,q,b,0,1,2\ns,q,a,0,1,3\ns,q,b,0,1,4\n"
    assert read(text)["concepts"] == read({"1.csv": text, "2.csv": text})["concepts"] == [["a", "b"], ["a", "b"]]


def test_without_order_or_time_a_row_a_skill_is_one_answer_if_its_rows_are_neighbours(read):
    text = f"{HEADER}\ns,q,a,1\ns,q,b,1\ns,r,a,0\ns,r,a,0\ns,q,c,1\ns,q,d,0\n"
    expected = [["a", "b"], ["a"], ["a"], ["c"], ["d"]]
    assert read(text)["concepts"] == read({"1.csv": text, "2.csv": text})["concepts"] == expected


@pytest.mark.parametrize("row", ["1.23457E+11,q,1,1", "s,1.23457E+11,1,1", "s,q,1,1.23457E+11"])
def test_ids_that_a_spreadsheet_has_rounded_are_refused(refusal, row):
    assert "ids: '1.23457E+11' (log.csv, line 2)" in refusal(f"student,question,correct,order\n{row}\n")
