"""The `report` stage. The template escapes every value, and the page's policy forbids any request."""

import json
from pathlib import Path

import plotly.graph_objects as go

from ktflow.interactions.account import Account
from ktflow.interactions.students import is_simulated
from ktflow.kt_models.evaluation import caution, trained_models
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.registry.groups import GROUP_MEASURES, with_interval
from ktflow.registry.outlook import Outlook
from ktflow.tasks.report import comparison
from ktflow.tasks.report.comparison import Result, read_results
from ktflow.tasks.report.drawing import render_page
from ktflow.tasks.report.findings import findings
from ktflow.tasks.report.mastery import example_history, mastery_chart
from ktflow.tasks.report.question_map import question_map
from ktflow.tasks.report.screening import FEATURES_SHOWN, read_ranking, screening_chart
from ktflow.tasks.report.tables import MOST_ROWS, Analysis

TABLED_METRICS = {"accuracy": "Accuracy", "rmse": "RMSE", "log_loss": "Log loss", "ece": "ECE"}


def write_report(
    table: Path,
    account: Path,
    split: Path,
    screen: Path,
    forecast: Path,
    decision: Path,
    accepted: Path,
    out: Path,
    all_metrics: Path,
    questions: Path,
    concepts: Path,
    curves: Path,
    groups: Path,
    predictions: dict[str, Path],
    **files: dict[str, Path],
) -> None:
    """`files` are the `folders`, `metrics` and `plots` of the models."""
    trained = trained_models(**files)
    all_metrics.write_text(json.dumps({model.name: model.measured for model in trained}, indent=2) + "\n")
    results = read_results(trained)
    ranking = read_ranking(screen)
    best = Tracer.load(results[0].folder)
    mapped_model, map_chart = _first_map(results, best)
    test_students = int(results[0].test["students"] or 0)
    read = Account.from_json(account.read_text(encoding="utf-8"))
    analysis = Analysis.read(questions, concepts, curves, groups)
    page = render_page(
        "ktflow.tasks.report",
        "report.html",
        simulated=is_simulated(table),
        account=read,
        findings=findings(results, predictions, read, analysis),
        analysis=analysis,
        most_rows=MOST_ROWS,
        groups=analysis.groups.filter(model=results[0].name).to_dicts() if analysis else [],
        group_measures=GROUP_MEASURES,
        with_interval=with_interval,
        results=results,
        test_students=test_students,
        outlook=Outlook.read(forecast, decision, accepted).sentences(results[0].test["auc"]),
        caution=caution(test_students),
        metrics=_metric_titles(results),
        intervals=comparison.interval_chart(results),
        roc=comparison.roc_chart(results),
        calibration=comparison.calibration_chart(results),
        frequency=comparison.frequency_chart(results),
        auc_curves=comparison.auc_curves(results),
        loss_curves=comparison.loss_curves(results),
        screening=screening_chart(ranking),
        features=len(ranking),
        features_shown=FEATURES_SHOWN,
        question_map=map_chart,
        mapped_model=mapped_model,
        mastery=mastery_chart(best, example_history(table, split)),
    )
    out.write_bytes(page)


def _first_map(results: list[Result], best: Tracer) -> tuple[str | None, go.Figure | None]:
    """The map of the best model that has one, and that model's name."""
    for result in results:
        vectors = (best if result is results[0] else Tracer.load(result.folder)).question_vectors()
        if vectors is not None and (chart := question_map(vectors)) is not None:
            return result.name, chart
    return None, None


def _metric_titles(results: list[Result]) -> dict[str, str]:
    """The metrics of every model, then those that only some supply."""
    keys = {key for result in results for key in result.test if not key.startswith("auc")}
    keys -= {"n", "students", *TABLED_METRICS}
    return TABLED_METRICS | {key: key.replace("_", " ").capitalize() for key in sorted(keys)}
