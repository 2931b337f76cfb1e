import json
import re
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from ktflow.datasets.simulator.platform import Platform
from ktflow.interactions.account import Account, Tally
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.tasks.report.drawing import label
from ktflow.tasks.report.mastery import ANSWERS, example_history
from ktflow.tasks.report.question_map import CONCEPTS, QUESTIONS, question_map, sample_questions
from ktflow.tasks.report.stage import write_report
from ktflow.tasks.simulate import simulate

AWKWARD_CONCEPTS = ["<script>window.ran=1</script>", "=1+1", '<a href="x">a &amp; b</a>', "%{x} {{7*7}} $x$ é"]
AWKWARD_COLUMNS = {"hint_count": "<img src=x onerror=ran=1>", "response_time": "=2+2"}
BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def written(run, out, account=None):
    files = run.table, account or run.root / "account.json", run.split, run.root / "screen"
    outlook = (run.root / f"{name}.json" for name in ("forecast", "decision", "accepted"))
    write_report(*files, *outlook, out, out.with_name("all_metrics.json"), **run.model_files)
    return out


def own_text(report):
    """The page up to the plotting library's code."""
    return report.read_text(encoding="utf-8").partition("<noscript>")[0]


def charts_by_title(report):
    cards = re.findall(r"<figure.*?</figure>", own_text(report), re.DOTALL)
    charts = {re.search("<h3>(.*?) ?<", card)[1]: re.search('json">(.*)</script>', card) for card in cards}
    return {title: json.loads(found[1]) for title, found in charts.items() if found}


@pytest.fixture(scope="module")
def inputs(make_run):
    simulation = simulate(40, platform=Platform(questions=30, concepts=4, mean_length=40))
    names = simulation.mastery["concept"].unique(maintain_order=True).to_list()
    log = simulation.log.with_columns(pl.col("concepts").str.replace_many(names, AWKWARD_CONCEPTS))
    return make_run(log.rename(AWKWARD_COLUMNS), models=["dkt", "deckt"], epochs=1, context=[])


@pytest.fixture(scope="module")
def report(inputs):
    return written(inputs, inputs.table.with_name("report.html"))


@pytest.fixture(scope="module")
def tiny_report(make_run):
    """Three untagged students; those who validate and test have one answer each, so nothing is scored."""
    log = pl.DataFrame(
        {
            "student": ["ann"] * 4 + ["bo", "cy"],
            "question": ["q1", "q2"] * 3,
            "correct": [0, 1, 1, 0, 1, 1],
            "split": ["train"] * 4 + ["valid", "test"],
        }
    )
    run = make_run(log, epochs=1, context=[])
    return written(run, run.root / "report.html")


def test_few_test_students_are_counted_and_get_a_caution(inputs, report):
    scored = pl.read_parquet(inputs.root / "dkt/predictions.parquet").filter(pl.col("position") > 0, split="test")
    students = scored["student"].n_unique()
    assert f"{students} test students" in own_text(report)
    assert f"Caution: these figures rest on {students} students" in own_text(report)


def test_the_same_run_gives_the_same_bytes(inputs, report, tmp_path):
    assert written(inputs, tmp_path / "again.html").read_bytes() == report.read_bytes()


def test_models_are_ranked_on_validation_and_shown_with_their_own_figures(inputs, tmp_path):
    models = []
    for files, valid, test in zip(inputs.models.values(), (0.6, 0.7), (0.9123, 0.8123), strict=True):
        metrics = json.loads(files.metrics.read_text())
        metrics["valid"]["auc"] = valid
        metrics["test"] |= {"auc": test, "auc_low": test - 0.01, "auc_high": test + 0.03}
        metrics["test"] |= {"balance": 0.4321} if files.name == "dkt" else {}
        models.append(replace(files, metrics=tmp_path / f"{files.name}.json"))
        models[-1].metrics.write_text(json.dumps(metrics))

    report = written(replace(inputs, models={model.name: model for model in models}), tmp_path / "report.html")

    table = re.search('id="metrics">(.*?)</table>', own_text(report), re.DOTALL)[1]
    heading, first, second = (" ".join(re.sub("<.*?>", " ", row).split()) for row in table.split("<tr>")[1:])
    assert heading.endswith("Balance")
    assert re.fullmatch("deckt best on validation 0.7000 0.8123 0.8023 to 0.8423 .* n/a", first)
    assert re.fullmatch("dkt 0.6000 0.9123 0.9023 to 0.9423 .* 0.4321", second)
    trace = charts_by_title(report)["AUC by slice"]["data"][0]
    drawn = trace["x"][0], trace["error_x"]["arrayminus"][0], trace["error_x"]["array"][0]
    assert (trace["name"], drawn) == ("deckt", pytest.approx((0.8123, 0.01, 0.03)))


def test_heat_map_shows_the_best_models_mastery_for_a_test_student(inputs, report):
    history = example_history(inputs.table, inputs.split)
    assert pl.read_parquet(inputs.split).filter(student=history["student"].unique().item())["split"].item() == "test"
    assert history["position"].to_list() == list(range(min(len(history), ANSWERS)))
    best = max(inputs.models.values(), key=lambda files: json.loads(files.metrics.read_text())["valid"]["auc"])
    final = Tracer.load(best.folder).mastery(history).filter(pl.col("attempts") > 0)

    chart = charts_by_title(report)["One student&#39;s mastery over time"]

    cells, right, wrong = chart["data"]
    rows = chart["layout"]["yaxis"]["ticktext"]
    drawn = {rows[y]: z for x, y, z in zip(cells["x"], cells["y"], cells["z"], strict=True) if x == len(history)}
    assert drawn == pytest.approx({label(row["concept"]): row["mastery"] for row in final.to_dicts()}, abs=1e-3)
    assert set(right["x"]) == set(history.filter(correct=1)["position"] + 1)
    assert set(wrong["x"]) == set(history.filter(correct=0)["position"] + 1)


def test_no_student_id_reaches_the_page(inputs, tmp_path):
    account = Account.from_json((inputs.root / "account.json").read_text())
    account.dropped["no outcome"] = Tally(1234, ["line 2: simulated-0-1,q3,"])
    account.skipped_files.append("simulated-0-2.txt")
    (tmp_path / "account.json").write_text(account.to_json())
    page = own_text(written(inputs, tmp_path / "report.html", tmp_path / "account.json"))
    assert re.search("Dropped: no outcome.*1,234", page)
    assert "simulated-0-" not in page


def test_only_a_simulated_log_is_labelled_so(report, tiny_report):
    page = own_text(report)
    assert "Simulated data." in page
    assert page.count('<span class="badge simulated">') >= len(charts_by_title(report)) > 8
    assert "simulated" not in own_text(tiny_report).partition("</style>")[2].lower()


def test_a_tiny_log_gets_a_page_that_says_what_is_missing(tiny_report):
    page = own_text(tiny_report)
    for absence in ("they have no AUC", "have no concepts", "No model of this run has question vectors", "n/a"):
        assert absence in page
    assert not re.search(r"\b(None|nan|NaN)\b", page)


def vector_frame(concepts, vectors):
    questions = [f"q{number}" for number in range(len(concepts))]
    columns = {"question": questions, "concept": pl.Series(concepts, dtype=pl.String), "answers": range(len(concepts))}
    return pl.DataFrame(columns | {"vector": pl.Series(vectors)})


def test_map_keeps_like_vectors_together():
    vectors = np.random.default_rng(0).normal(size=(40, 8)) + 10 * (np.arange(40) % 2)[:, None]
    untagged, tagged = question_map(vector_frame(["a", None] * 20, vectors)).data
    assert (untagged.name, tagged.name) == ("(untagged)", "a")
    points = np.array([untagged.x + tagged.x, untagged.y + tagged.y]).T
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort()[:, 1]
    assert ((nearest < 20) == (np.arange(40) < 20)).all()


@pytest.mark.parametrize("vectors", [np.eye(3), np.zeros((20, 3))], ids=["too few", "all equal"])
def test_there_is_no_map_without_something_to_lay_out(vectors):
    assert question_map(vector_frame(["a"] * len(vectors), vectors)) is None


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(1, 5000), st.integers(1, 30))
def test_the_maps_sample_is_bounded_and_ignores_row_order(questions, concepts):
    frame = vector_frame([f"c{number % concepts}" for number in range(questions)], np.zeros((questions, 1)))
    sample = sample_questions(frame)
    assert 0 < len(sample) <= QUESTIONS
    assert sample["concept"].n_unique() == min(questions, concepts, CONCEPTS)
    assert sample.equals(sample_questions(frame.reverse()))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)


def opened(browser, report):
    """The page, once every chart is drawn with no error and no request but its own."""
    page, problems, requests = browser.new_context(offline=True).new_page(), [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert page.locator(".chart:has(.main-svg)").count() == len(charts_by_title(report))
    assert not problems
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    return page


@pytest.mark.slow
def test_in_a_browser_names_stay_text(browser, report):
    page = opened(browser, report)

    def texts(title, selector):
        return page.locator("figure", has_text=title).locator(selector).all_text_contents()

    assert set(texts("Question map", ".legendtext")) == set(AWKWARD_CONCEPTS)
    assert set(texts("mastery over time", ".ytick")) == set(AWKWARD_CONCEPTS)
    assert set(AWKWARD_COLUMNS.values()) <= {tick.partition(" ")[2] for tick in texts("Feature screening", ".ytick")}
    assert set(AWKWARD_COLUMNS.values()) <= set(page.locator("#columns code").all_text_contents())
    page.locator("figure", has_text="mastery over time").locator(".nsewdrag").hover(force=True)
    assert page.locator(".hovertext").text_content().rpartition(": ")[0] in AWKWARD_CONCEPTS
    assert page.evaluate("window.ran") is None
    assert page.locator("img, figure a[*|href]").count() == 0


@pytest.mark.slow
def test_in_a_browser_a_tiny_logs_page_draws_and_fits_a_phone(browser, tiny_report):
    page = opened(browser, tiny_report)
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
