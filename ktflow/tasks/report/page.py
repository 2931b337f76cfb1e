"""Puts the report together. The template escapes every value, and the page's policy forbids any request."""

from pathlib import Path

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from ktflow.tasks.ingest.account import Account
from ktflow.tasks.report import accuracy, learning
from ktflow.tasks.report.inputs import ReportInputs
from ktflow.tasks.report.mastery import example_history, mastery_chart
from ktflow.tasks.report.question_map import question_map
from ktflow.tasks.report.results import Result, read_results
from ktflow.tasks.report.sample import caution
from ktflow.tasks.report.screening import FEATURES_SHOWN, read_ranking, screening_chart
from ktflow.tasks.simulate import is_simulated
from ktflow.tracer.tracer import Tracer

TABLED_METRICS = {"accuracy": "Accuracy", "rmse": "RMSE", "log_loss": "Log loss", "ece": "ECE"}


def write_report(inputs: ReportInputs, out: Path) -> None:
    results = read_results(inputs.models)
    ranking = read_ranking(inputs.screen)
    best = Tracer.load(results[0].files.model)
    mapped_model, map_chart = _first_map(results, best)
    test_students = int(results[0].test["students"] or 0)
    page = _environment().get_template("report.html")
    page.stream(
        simulated=is_simulated(inputs.table),
        account=Account.from_json(inputs.account.read_text(encoding="utf-8")),
        results=results,
        test_students=test_students,
        caution=caution(test_students),
        metrics=_metric_titles(results),
        intervals=accuracy.interval_chart(results),
        roc=accuracy.roc_chart(results),
        calibration=accuracy.calibration_chart(results),
        frequency=accuracy.frequency_chart(results),
        auc_curves=learning.auc_curves(results),
        loss_curves=learning.loss_curves(results),
        screening=screening_chart(ranking),
        features=len(ranking),
        features_shown=FEATURES_SHOWN,
        question_map=map_chart,
        mapped_model=mapped_model,
        mastery=mastery_chart(best, example_history(inputs.table, inputs.split)),
        plotly_js=get_plotlyjs(),
    ).dump(str(out), encoding="utf-8")


def _first_map(results: list[Result], best: Tracer) -> tuple[str | None, go.Figure | None]:
    """The map of the best model that has one, and that model's name."""
    for result in results:
        vectors = (best if result is results[0] else Tracer.load(result.files.model)).question_vectors()
        if vectors is not None and (chart := question_map(vectors)) is not None:
            return result.name, chart
    return None, None


def _metric_titles(results: list[Result]) -> dict[str, str]:
    """The metrics of every model, then those that only some supply."""
    keys = {key for result in results for key in result.test if not key.startswith("auc")} - {
        "n",
        "students",
        *TABLED_METRICS,
    }
    return TABLED_METRICS | {key: key.replace("_", " ").capitalize() for key in sorted(keys)}


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("ktflow.tasks.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    environment.filters["score"] = lambda value: "n/a" if value is None else f"{value:.4f}"
    return environment
