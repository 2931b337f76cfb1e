import json
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from ktflow.datasets.simulator.platform import Platform
from ktflow.interactions.account import Account, Tally
from ktflow.kt_models.evaluation import best_first
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.tasks.report.drawing import label
from ktflow.tasks.report.mastery import ANSWERS, example_history
from ktflow.tasks.report.question_map import CONCEPTS, QUESTIONS, question_map, sample_questions
from ktflow.tasks.simulate import simulate
from tests.fixtures.browser import open_offline

AWKWARD_CONCEPTS = ["<script>window.ran=1</script>", "=1+1", '<a href="x">a &amp; b</a>', "%{x} {{7*7}} $x$ é"]
AWKWARD_COLUMNS = {"hint_count": "<img src=x onerror=ran=1>", "response_time": "=2+2"}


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
    return make_run(log.rename(AWKWARD_COLUMNS), models=["dkt", "deckt"], epochs=1, context=[]).analysed()


@pytest.fixture(scope="module")
def report(inputs):
    return inputs.reported()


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
    return run.analysed().reported()


def test_few_test_students_are_counted_and_get_a_caution(inputs, report):
    scored = pl.read_parquet(inputs.root / "dkt/predictions.parquet").filter(pl.col("position") > 0, split="test")
    students = scored["student"].n_unique()
    assert f"{students} test students" in own_text(report)
    assert f"Caution: these figures rest on {students} students" in own_text(report)


def test_the_same_run_gives_the_same_bytes(inputs, report, tmp_path):
    assert inputs.reported(tmp_path / "again.html").read_bytes() == report.read_bytes()


def test_models_are_ranked_on_validation_and_shown_with_their_own_figures(inputs, tmp_path):
    models = []
    for files, valid, test in zip(inputs.models.values(), (0.6, 0.7), (0.9123, 0.8123), strict=True):
        metrics = json.loads(files.metrics.read_text())
        metrics["valid"]["auc"] = valid
        metrics["test"] |= {"auc": test, "auc_low": test - 0.01, "auc_high": test + 0.03}
        metrics["test"] |= {"balance": 0.4321} if files.name == "dkt" else {}
        models.append(replace(files, metrics=tmp_path / f"{files.name}.json"))
        models[-1].metrics.write_text(json.dumps(metrics))

    report = replace(inputs, models={model.name: model for model in models}).reported(tmp_path / "report.html")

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
    page = own_text(inputs.reported(tmp_path / "report.html", tmp_path / "account.json"))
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


def opening(report):
    return re.search('id="findings">(.*?)</div>', own_text(report), re.DOTALL)[1]


@pytest.mark.parametrize(("noise", "verdict"), [(1, "within noise"), (3, "more than noise")])
def test_the_opening_says_whether_the_lead_is_more_than_noise(inputs, tmp_path, noise, verdict):
    run = inputs.copy(tmp_path / "run")
    best, other = (run.root / model.name / "predictions.parquet" for model in best_first(run.models.values()))
    scored, rng = pl.read_parquet(best), np.random.default_rng(0)
    for path, spread in ((best, 1), (other, noise)):
        scored.with_columns(p=scored["correct"] + rng.normal(0, spread, len(scored))).write_parquet(path)
    counted = ((scored["split"] == "test") & (scored["position"] > 0)).to_numpy()
    aucs = [
        roc_auc_score(scored["correct"].filter(counted), pl.read_parquet(f)["p"].filter(counted)) for f in (best, other)
    ]
    text = opening(run.reported())
    assert f"{best.parent.name} did best on validation" in text and f"is {abs(aucs[0] - aucs[1]):.4f} " in text
    assert verdict in text and "calibrated" in text


def test_the_opening_counts_the_flags(inputs, tmp_path):
    run = inputs.copy(tmp_path / "run")
    flags = pl.when(pl.int_range(pl.len()) < 2).then(pl.lit("miskeyed|too_hard"))
    pl.read_csv(run.root / "questions.csv").with_columns(flags=flags).write_csv(run.root / "questions.csv")
    assert "Look into: 2 questions that may have a wrong answer key" in opening(run.reported())


def test_a_pipeline_without_the_analysis_still_gets_its_report(inputs, tmp_path):
    run = inputs.copy(tmp_path / "run")
    (run.root / "questions.csv").unlink()
    page = own_text(run.reported())
    assert "did best on validation" in page and 'id="questions"' not in page and "stands out" not in page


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


def opened(browser, report):
    page = open_offline(browser, report)
    assert page.locator(".chart:has(.main-svg)").count() == len(charts_by_title(report))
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


@pytest.mark.slow
def test_in_a_browser_the_tables_sort_filter_and_page(browser, inputs, report):
    page, table = opened(browser, report), pl.read_csv(inputs.root / "questions.csv")
    questions, concepts = page.locator("#questions"), page.locator("#concepts")
    names = questions.locator("td.question")
    assert set(concepts.locator("td.concept").all_text_contents()) == set(AWKWARD_CONCEPTS)
    assert concepts.locator("svg.curve").count() == len(AWKWARD_CONCEPTS)
    for descending in (False, True):
        questions.get_by_role("button", name="Difficulty").press("Enter")
        ordered = table.sort("difficulty", descending=descending)["question"].to_list()
        assert names.all_text_contents() == ordered[:10]
    questions.get_by_role("button", name="Next").click()
    assert names.all_text_contents() == ordered[10:20]
    questions.get_by_label("Find").fill("=1+1")
    wanted = table.filter(pl.col("concepts").str.contains("=1+1", literal=True))
    assert questions.get_by_role("status").text_content().endswith(f"of {len(wanted)}") and 0 < len(wanted) < len(table)
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.slow
def test_in_a_browser_groups_are_text_and_a_flag_filters(browser, grouped_run, tmp_path):
    run = grouped_run.copy(tmp_path / "run")
    flags = pl.when(pl.int_range(pl.len()) == 20).then(pl.lit("changed|too_hard"))
    table = pl.read_csv(run.root / "questions.csv").with_columns(flags=flags)
    table.write_csv(run.root / "questions.csv")
    page = opened(browser, run.reported())
    assert page.locator("#groups td:nth-child(2)").all_text_contents() == ["<b>South</b>", "=North", "(smaller groups)"]
    page.locator("#questions").get_by_label("Flag").select_option("too_hard")
    assert page.locator("td.question").all_text_contents() == [table["question"][20]]
