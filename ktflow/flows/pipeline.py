"""The Prefect flow, in which each stage of dvc.yaml is a task, and its deployment with a cron schedule."""

import os
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from prefect import flow, get_client, get_run_logger, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy, State
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron, Schedule
from prefect.states import Failed
from prefect.types.entrypoint import EntrypointType
from pydantic import ValidationError

from ktflow.errors import UserError, without_password
from ktflow.flows.events import announce_challenger, failure_announced
from ktflow.flows.server import prefect_api
from ktflow.interactions.account import without_students
from ktflow.registry.connection import StoreBusyError
from ktflow.system.hashes import value_hash
from ktflow.system.processes import WorkerKilledError, end_with_parent
from ktflow.tasks.register.summary import results_table, results_title
from ktflow.workspace import paths
from ktflow.workspace.create import require_workspace
from ktflow.workspace.params_file import Changes
from ktflow.workspace.paths import PARAMS
from ktflow.workspace.plan import checked_params
from ktflow.workspace.run import Run, open_run

FLOW_NAME = "ktflow"
RETRY_SECONDS = [3.0, 10.0, 30.0]  # all for a busy MLflow server, and the first for other faults
SCHEDULER = "KT_SCHEDULER"  # the process id of `kt schedule`, which its runs must not outlive


@flow(name=FLOW_NAME)
def retrain(workspace: str) -> State[Any] | None:
    """Brings a workspace up to date with its log, its parameters and the code."""
    if os.environ.get(SCHEDULER) == str(os.getppid()):
        end_with_parent(os.getppid())
    print(f"=== Run of {datetime.now().astimezone():%Y-%m-%d %H:%M %Z}", flush=True)
    root = Path(workspace).resolve()
    try:
        with failure_announced(root):
            require_workspace(root)
            with open_run(root, Changes()) as run:
                _run_stages(run)
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        return Failed(message=without_students(str(error)))
    return None


def run_flow(run: Run) -> None:
    """The same flow for a run that is already open, so that a mistake is refused before Prefect starts."""
    refusals = []

    @flow(name=FLOW_NAME)
    def retrain_now(workspace: str) -> State[Any] | None:
        try:
            with failure_announced(run.root):
                _run_stages(run)
        except UserError as error:
            refusals.append(error)
            return Failed(message=without_students(str(error)))
        return None

    with prefect_api():
        state = retrain_now(str(run.root), return_state=True)
        if refusals:
            raise refusals[0]
        state.result()


def _run_stages(run: Run) -> None:
    """Prefect keeps what it is told, so it is told no student's id. The terminal gets the whole message."""
    refusals = []

    @task(
        cache_policy=NO_CACHE,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_may_pass,
    )
    def stage(name: str) -> None:
        try:
            printed = run.stage(name)
        except UserError as error:
            refusals.append(error)
            raise type(error)(without_students(str(error))) from None
        get_run_logger().info("%s", "Up to date." if printed is None else without_students(printed).strip() or "Done.")

    try:
        for name in run.dvc.stages:
            stage.with_options(name=name, task_run_name=name)(name)
    except UserError as error:
        raise (refusals[-1] if refusals else error) from None
    table, title = results_table(run.root / paths.ALL_METRICS), results_title(run.root / paths.ACCEPTED)
    create_table_artifact(table, key="ktflow-results", description=title)
    announce_challenger(run.root)


def _may_pass(task: Any, task_run: Any, state: Any) -> bool:
    """Whether the stage may succeed if it is tried again: its process was killed, a read failed, or MLflow was busy."""
    once = isinstance(state.data, WorkerKilledError | OSError) and not isinstance(state.data, PermissionError)
    return isinstance(state.data, StoreBusyError) or (once and task_run.run_count == 1)


def serve_schedule(root: Path, cron: str, timezone: str, port: int) -> None:
    """Returns when interrupted."""
    schedule = _schedule(cron, timezone)
    require_workspace(root)
    checked_params(root, (root / PARAMS).read_bytes())  # a mistake shows now, and not at night
    name = f"retrain-{value_hash(os.uname().nodename, root)[:8]}"
    # For the runs, which inherit the environment.
    os.environ[SCHEDULER] = str(os.getpid())
    os.environ["PYTHONSAFEPATH"] = "1"  # or they would import Python files from the current folder
    with prefect_api(root / ".prefect", port) as url:
        _free_slot(f"{FLOW_NAME}/{name}")
        print(f"Prefect is at {without_password(url).removesuffix('/api')}")
        print(f"{FLOW_NAME}/{name} retrains {root} at '{cron}' ({timezone}). Stop with Ctrl-C.", flush=True)
        retrain.serve(
            name,
            schedule=schedule,
            parameters={"workspace": str(root)},
            description=f"Retrains {root}",
            global_limit=ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW),
            entrypoint_type=EntrypointType.MODULE_PATH,
            print_starting_message=False,
        )


def _free_slot(deployment: str) -> None:
    """A run that died with its server holds the only slot for ever, and Prefect would cancel every later one."""
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        if limit := client.read_deployment_by_name(deployment).global_concurrency_limit:
            client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))


def _schedule(cron: str, timezone: str) -> Schedule:
    try:
        CronSchedule(cron=cron, timezone=timezone)
    except ValidationError as error:
        raise UserError(
            f"Cannot schedule {cron!r} in the time zone {timezone!r}: {error.errors()[0]['msg'][:200]}\n"
            "An example, for three each morning: --cron '0 3 * * *' --timezone Europe/Paris"
        ) from error
    return Cron(cron, timezone=timezone)
