"""Serves the flow as a Prefect deployment with a cron schedule."""

import os
from contextlib import suppress
from pathlib import Path

from prefect import get_client
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType
from pydantic import ValidationError

from ktflow.errors import UserError
from ktflow.flows.pipeline import FLOW_NAME, SCHEDULER, retrain
from ktflow.flows.server import prefect_api, without_password
from ktflow.system.hashes import value_hash
from ktflow.workspace.create import require_workspace
from ktflow.workspace.paths import PARAMS
from ktflow.workspace.plan import plan_run


def serve_schedule(root: Path, cron: str, timezone: str, port: int) -> None:
    """Returns when interrupted."""
    schedule = _schedule(cron, timezone)
    require_workspace(root)
    plan_run(root, (root / PARAMS).read_bytes())  # a mistake shows now, and not at night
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
