"""The reports that a version's page in MLflow links to. They are files of its run."""

from collections.abc import Iterable
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import RunInfo

from ktflow.registry.store import Store
from ktflow.registry.version import Version

FOLDER = "reports"
PAGE_LIMIT = 5000  # characters in MLflow's description column
TITLES = {
    "report.html": "the run's report",
    "questions.csv": "questions",
    "concepts.csv": "concepts",
    "backtest.html": "the backtest",
}
LEAD = "**Open:** "


def with_reports(client: MlflowClient, run: RunInfo, files: Iterable[Path], page: str) -> str:
    """Adds to the run those files that exist. Returns the page with links, below its heading, to all that it has."""
    for path in filter(Path.exists, files):
        client.log_artifact(run.run_id, str(path), FOLDER)
    held = {Path(entry.path).name for entry in client.list_artifacts(run.run_id, FOLDER)}
    place = f"#/experiments/{run.experiment_id}/runs/{run.run_id}/artifacts/{FOLDER}"
    links = [f"[{title}]({place}/{name})" for name, title in TITLES.items() if name in held]
    paragraphs = [text for text in page.split("\n\n") if not text.startswith(LEAD)]
    paragraphs[1:1] = [f"{LEAD}{', '.join(links)}."] if links else []
    return "\n\n".join(paragraphs)[:PAGE_LIMIT]


def add_report(store: Store, version: Version, path: Path) -> None:
    """To a version that is registered already."""
    with store.connect() as client:
        page = client.get_model_version(store.name, str(version.number)).description or ""
        page = with_reports(client, client.get_run(version.run_id).info, [path], page)
        client.update_model_version(store.name, str(version.number), page)
