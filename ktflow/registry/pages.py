"""The reports that a version's page in MLflow links to. They are files of its run."""

import re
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


def upload_reports(client: MlflowClient, run: RunInfo, files: Iterable[Path]) -> str:
    """Adds those that exist. Returns a line of Markdown that links to all that the run has, or nothing."""
    for path in filter(Path.exists, files):
        client.log_artifact(run.run_id, str(path), FOLDER)
    held = {Path(entry.path).name for entry in client.list_artifacts(run.run_id, FOLDER)}
    place = f"#/experiments/{run.experiment_id}/runs/{run.run_id}/artifacts/{FOLDER}"
    links = [f"[{title}]({place}/{name})" for name, title in TITLES.items() if name in held]
    return f"{LEAD}{', '.join(links)}.\n\n" if links else ""


def add_report(store: Store, version: Version, path: Path) -> None:
    """To a version that is registered already."""
    with store.connect() as client:
        links = upload_reports(client, client.get_run(version.run_id).info, [path])
        page = client.get_model_version(store.name, str(version.number)).description or ""
        page = links + re.sub(f"^{re.escape(LEAD)}.*\n\n", "", page)
        client.update_model_version(store.name, str(version.number), fitted(page))


def fitted(page: str) -> str:
    """Without the last lines, if MLflow has no room for them."""
    return page if len(page) <= PAGE_LIMIT else page[:PAGE_LIMIT].rpartition("\n")[0]
