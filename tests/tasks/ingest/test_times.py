from datetime import datetime

import pytest

MOMENT = datetime(2024, 1, 31, 14, 5)


def times(*values):
    return "student\tquestion\tcorrect\ttime\n" + "".join(f"s\tq{n}\t1\t{time}\n" for n, time in enumerate(values))


@pytest.mark.parametrize(
    "spelling",
    [
        *("2024-01-31 14:05:00", "2024-01-31T14:05:00.000Z", "2024-01-31 14:05", "2024/01/31 14:05:00"),
        *("2024-01-31T19:35:00+05:30", "2024-01-31 09:05:00 -0500", "2024-01-31 15:05:00+01", "20240131140500"),
        *("1706709900", "1706709900.0", "1706709900000", "1706709900000000", "45322.586805555555"),
        *("1/31/2024 14:05", "1/31/24 2:05 PM", "31/01/2024 14:05:00", "31.01.24 14:05", "31-Jan-24 14:05"),
        *("Jan 31, 2024, 2:05 pm", "31 January 2024 14:05", "Wed, 31 Jan 2024 14:05:00 GMT"),
    ],
)
def test_spellings(read, spelling):
    assert read(times(spelling))["time"] == [MOMENT]


@pytest.mark.parametrize("cells", ["31.01.2024,14:05", "2024-01-31,2:05:00 PM", "2024-01-31,2024-01-31 14:05"])
def test_date_and_time_in_two_columns(read, cells):
    assert read(f"student,question,correct,Date,Time\ns,q,1,{cells}\n")["time"] == [MOMENT]


def test_midnight_noon_and_the_last_century(read):
    log = read(times("1/31/96 12:00 AM", "1/31/96 12:30 PM"))
    assert log["time"] == [datetime(1996, 1, 31), datetime(1996, 1, 31, 12, 30)]


def test_times_closer_than_a_millisecond_keep_their_order(read):
    assert read(times("2024-01-31 14:05:00.000002", "2024-01-31 14:05:00.000001"))["question"] == ["q1", "q0"]


def test_ambiguous_dates_need_the_option(read, refusal):
    message = refusal(times("01/02/2024"))
    assert all(part in message for part in ("'01/02/2024' (log.csv, line 2)", "--dates day-first", "data.dates"))
    assert read(times("01/02/2024"), dates="day-first")["time"] == [datetime(2024, 2, 1)]
    assert read(times("01/02/2024"), dates="month-first")["time"] == [datetime(2024, 1, 2)]
    assert "not day-first" in refusal(times("01/31/2024"), dates="day-first")


def test_a_later_file_settles_the_order_of_day_and_month(read):
    log = read({"1.tsv": times("01/02/2024") + "\u00a0\n", "2.tsv": times("13/02/2024")})
    assert log["time"] == [datetime(2024, 2, 1), datetime(2024, 2, 13)]


def test_mixed_orders_are_refused(refusal):
    assert "mixes day-first dates, '13/02/2024'" in refusal(times("13/02/2024", "02/13/2024"))


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("2024-01-31 14:05:00", "yesterday"),
        ("2024-01-31 14:05:00", "2024-02-30 10:00:00"),
        ("2024-01-31 14:05:00", "2024-01-31 25:00:00"),
        ("1706709900", "2024-01-31"),
        ("1706709900", "1e18999"),
        ("1706709900", "-99999999999999"),
        ("1706709900", "1.70671E+12"),
    ],
)
def test_unreadable_time_is_reported_with_its_place(refusal, good, bad):
    assert f"'{bad}' (log.csv, line 4)" in refusal(times(good, good, bad))


def test_times_mark_the_answering_unless_said(read):
    assert read(times(1)).roles.time_marks == "answering"
    assert read(times(1), time_marks="asking").roles.time_marks == "asking"


def test_the_account_says_when_only_the_file_orders_the_answers(read):
    log = "student,question,correct,Handed in\ns,b,1,14/03/2025 09:00\ns,a,0,13/03/2025 09:00\n"
    assert read(log)["question"] == ["a", "b"] and "'Handed in' holds dates" in read(log).account.describe()
    assert "taken in file order" in read(log, ignore=["Handed in"]).account.describe()
    assert "--map time=COLUMN" in read("student,question,correct\ns,q,1\n").account.describe()
    mapped = read(log, map={"time": "Handed in"})
    assert mapped["question"] == ["a", "b"] and "file order" not in mapped.account.describe()
    assert "file order" not in read("student,question,correct,order\ns,q,1,1\n").account.describe()
