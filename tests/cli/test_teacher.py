import json
import re
from datetime import datetime, timedelta

import polars as pl
import pytest

from ktflow.errors import UserError
from ktflow.registry.loading import load_tracer
from tests.fixtures.browser import open_offline

STRONG, STUCK, OTHER = "</script><script>ran=1</script>", "<img src=x onerror=ran=1>", "pupil 3"
NEW = "<b>new</b>"  # a concept that the model has not seen


@pytest.fixture(scope="module")
def tracer(two_versions):
    return load_tracer(two_versions.root, "2")


@pytest.fixture(scope="module")
def history(tracer):
    """Two of class 7 fail at NEW, one of them often. In class 8, one student passes it."""
    known = tracer.concepts[0]
    answers = [(STRONG, 7, known, 1)] * 40 + [(STRONG, 7, NEW, 0)] * 4 + [(STUCK, 7, NEW, 0)] * 10
    answers += [(OTHER, 8, NEW, 1)] * 12
    rows = pl.DataFrame(answers, ["student", "Class Name", "concepts", "correct"], orient="row").with_row_index()
    times = [datetime(2024, 3, 1) + timedelta(hours=row) for row in range(len(rows))]
    return rows.with_columns(question=pl.format("task {}", "index"), time=pl.Series(times)).drop("index")


@pytest.fixture(scope="module")
def report(two_versions, kt_here, tmp_path_factory):
    def write(log, *options, out="class.html"):
        folder = tmp_path_factory.mktemp("teacher")
        log.write_csv(folder / "log.csv")
        files = ("--history", folder / "log.csv", "--out", folder / out, "--workspace", two_versions.root)
        assert "names students" in kt_here("report", *files, "--model", 2, *options)
        return folder / out

    return write


@pytest.fixture(scope="module")
def page_file(report, history):
    return report(history, "--group", "class_name")


def data_of(path):
    return json.loads(re.search('id="data">(.*?)</script>', path.read_text())[1])


def test_the_page_holds_what_mastery_and_recommend_give(page_file, history, tracer):
    data = data_of(page_file)
    students = {row["student"]: row for row in data["students"]}
    assert {name: row["groups"] for name, row in students.items()} == {STRONG: ["7"], STUCK: ["7"], OTHER: ["8"]}
    cells = {(name, data["concepts"][cell[0]]): cell[1:] for name, row in students.items() for cell in row["cells"]}
    tried = tracer.mastery(history).filter(pl.col("attempts") > 0).to_dicts()
    assert len(cells) == len(tried) == 4
    for row in tried:
        status, mastery, attempts, *_ = cells[row["student"], row["concept"]]
        assert status == ("stuck" if row["student"] == STUCK else row["status"])
        assert (mastery, attempts) == (round(100 * row["mastery"]), row["attempts"])
    over_time = tracer.mastery_over_time(history.filter(student=STUCK), [NEW])["mastery"]
    assert cells[STUCK, NEW][3:] == [0, "2024-03-02", "2024-03-03", [-round(100 * value) for value in over_time]]
    assert len(cells[STRONG, tracer.concepts[0]][-1]) == 30
    expected = tracer.recommend(history, 3).filter(student=STUCK).select("question", "concept", "reason").rows()
    assert list(map(tuple, students[STUCK]["next"])) == expected


def test_a_log_without_times_gets_a_page_and_a_blank_class_an_entry(report, history):
    log = history.drop("time").with_row_index("order").with_columns(pl.col("Class Name").replace(8, None))
    students = data_of(report(log, "--group", "Class Name"))["students"]
    assert all(cell[5] is None for row in students for cell in row["cells"])
    assert [row["groups"] for row in students] == [["7"], ["7"], ["(blank)"]]


def test_mistakes_are_named_and_no_empty_page_gives_an_all_clear(report, history, monkeypatch):
    for log, options, message in [
        (history, ("--group", "form"), "no column 'form', which --group names"),
        (history, ("--group", "Student"), "read as the student"),
        (history.drop("concepts"), (), "answers have none"),
        (history, ("--at", "2020-01-01"), "up to 2020-01-01"),
    ]:
        with pytest.raises(UserError, match=message):
            report(log, *options)
    with pytest.raises(UserError, match=r"End --out in \.html"):
        report(history, out="log.csv")
    monkeypatch.setattr("ktflow.cli.teacher.page.MOST_STUDENTS", 2)
    with pytest.raises(UserError, match="one school or class"):
        report(history)


@pytest.mark.slow
def test_in_a_browser_a_teacher_finds_who_needs_what_by_keyboard(browser, page_file):
    page = open_offline(browser, page_file)
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    assert page.locator("#size").text_content() == "7: 2 students, 2 concepts"
    assert page.locator("#stuck li").all_text_contents() == [f"{STUCK}: {NEW}"]
    assert page.locator("#again li").all_text_contents() == [f"{NEW}: 2 of the 2 who tried it"]
    signs = {
        row.locator("th").text_content(): row.locator("td").all_text_contents()
        for row in page.locator("tbody tr").all()
    }
    assert sorted(signs[STRONG]) == ["○", "✓"] and sorted(signs[STUCK]) == ["", "!"]
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.locator("#student:focus h2").text_content() == STUCK
    assert page.locator("#student .wrong").count() == 10 and page.locator("#student ol li").count() == 3
    assert not re.search(r"AUC|logit|calibrat|null|undefined|NaN", page.locator("body").inner_text())
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.keyboard.press("Escape")
    assert page.locator("#student").is_hidden() and page.locator("#stuck :focus").count() == 1
    assert page.evaluate("window.ran") is None and not page.locator("img, b").count() and not page.problems


@pytest.mark.slow
def test_in_a_browser_a_large_class_is_shown_in_pages_and_printed_whole(browser, report):
    rows = [
        (f"s{student}", f"q{number}", f"c{number}", number % 2, number) for student in range(50) for number in range(40)
    ]
    page = open_offline(
        browser, report(pl.DataFrame(rows, ["student", "question", "concepts", "correct", "order"], orient="row"))
    )
    assert page.locator("#grid td").count() == 40 * 40
    page.get_by_role("button", name="Next").click()
    assert page.locator("tbody th").all_text_contents() == [f"s{student}" for student in range(40, 50)]
    page.evaluate(
        "addEventListener('beforeprint', () => window.printed = document.querySelectorAll('#grid td').length)"
    )
    page.pdf()
    assert page.evaluate("window.printed") == 50 * 40 and page.locator("#grid td").count() == 40 * 40
    page.get_by_label("Find a student").fill("S49")
    page.keyboard.press("Enter")
    assert page.locator("#student figure").count() == 40 and not page.problems
