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
from prefect.states import Failed

from ktflow.errors import UserError
from ktflow.flows.server import prefect_api
from ktflow.system.processes import end_with_parent
from ktflow.tasks.register.summary import results_table, results_title
from ktflow.workspace import paths
from ktflow.workspace.create import require_workspace
from ktflow.workspace.params_file import Changes
from ktflow.workspace.run import Run, may_pass, open_run

FLOW_NAME = "ktflow"
RETRY_SECONDS = 3
SCHEDULER = "KT_SCHEDULER"  # the process id of `kt schedule`, which its runs must not outlive


@flow(name=FLOW_NAME)
def retrain(workspace: str) -> State[Any] | None:
    """Brings a workspace up to date with its log, its parameters and the code."""
    if os.environ.get(SCHEDULER) == str(os.getppid()):
        end_with_parent(os.getppid())
    print(f"=== Run of {datetime.now().astimezone():%Y-%m-%d %H:%M %Z}", flush=True)
    root = Path(workspace).resolve()
    try:
        require_workspace(root)
        with open_run(root, Changes()) as run:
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

    with prefect_api():
        retrain_now(str(run.root))


def _run_stages(run: Run) -> None:
    @task(cache_policy=NO_CACHE, retries=1, retry_delay_seconds=RETRY_SECONDS, retry_condition_fn=_may_pass)
    def stage(name: str) -> None:
        printed = run.stage(name)
        get_run_logger().info("%s", "Up to date." if printed is None else printed.strip() or "Done.")

    for name in run.dvc.stages:
        stage.with_options(name=name, task_run_name=name)(name)
    table, title = results_table(run.root / paths.ALL_METRICS), results_title(run.root / paths.ACCEPTED)
    create_table_artifact(table, key="ktflow-results", description=title)


def _may_pass(task: Any, task_run: Any, state: Any) -> bool:
    return may_pass(state.data)
