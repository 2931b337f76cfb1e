"""The Prefect flow: each stage of dvc.yaml is a task."""

import os
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.states import Failed

from ktflow.errors import UserError
from ktflow.orphans import end_with_parent
from ktflow.workspace.layout import Layout
from ktflow.workspace.params_file import Changes
from ktflow.workspace.run import Run, StageFailed, open_run, require_workspace
from ktflow.workspace.summary import results_table, results_title

FLOW_NAME = "ktflow"
RETRY_SECONDS = 3
SCHEDULER = "KT_SCHEDULER"  # the process id of `kt schedule`, which its runs must not outlive


@flow(name=FLOW_NAME)
def retrain(workspace: str) -> State[Any] | None:
    """Brings a workspace up to date with its log, its parameters and the code."""
    if os.environ.get(SCHEDULER) == str(os.getppid()):
        end_with_parent(os.getppid())
    print(f"=== Run of {datetime.now().astimezone():%Y-%m-%d %H:%M %Z}", flush=True)
    layout = Layout(Path(workspace))
    try:
        require_workspace(layout)
        with open_run(layout, Changes()) as run:
            _run_stages(run)
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        return Failed(message=str(error))
    return None


def run_flow(run: Run) -> None:
    """The same flow for a run that is already open, so that a mistake is refused before Prefect starts."""

    @flow(name=FLOW_NAME)
    def retrain_now(workspace: str) -> None:
        _run_stages(run)

    try:
        retrain_now(str(run.layout.root))
    finally:
        APILogWorker.drain_all()
        EventsWorker.drain_all()


def _run_stages(run: Run) -> None:
    @task(cache_policy=NO_CACHE, retries=1, retry_delay_seconds=RETRY_SECONDS, retry_condition_fn=_may_pass)
    def stage(name: str) -> None:
        printed = run.stage(name)
        get_run_logger().info("%s", "Up to date." if printed is None else printed.strip() or "Done.")

    for name in run.dvc.stages:
        stage.with_options(name=name, task_run_name=name)(name)
    create_table_artifact(results_table(run.layout), key="ktflow-results", description=results_title(run.layout))


def _may_pass(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(state.data, StageFailed) and state.data.may_pass
