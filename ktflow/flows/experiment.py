"""The Prefect flow of `kt experiment`: each trial is a task, in a local process or on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any

from prefect import Task, flow, task
from prefect.cache_policies import NO_CACHE
from prefect.events.worker import EventsWorker
from prefect.futures import as_completed
from prefect.logging.handlers import APILogWorker
from prefect.task_runners import ThreadPoolTaskRunner

from ktflow.errors import UserError
from ktflow.experiments.jobs import Job, Runner, reason
from ktflow.experiments.workers import Workers
from ktflow.flows.server import prefect_api

FLOW_NAME = "ktflow-experiment"
CONNECT_SECONDS = 10

# Prefect sends the flow and its parameters to Dask with every task, so the experiment itself must be neither.
_BODY: ContextVar[Callable[[], None]] = ContextVar("body")


def launch_locally(count: int | None, name: str, body: Callable[[Runner], None]) -> None:
    """A task is a thread that waits for its worker, so that a killed worker fails one task and not the pool."""
    workers = Workers(count)

    def run_and_stop() -> None:
        try:
            body(partial(_run_jobs, _trial_task(workers.run)))
        finally:
            workers.stop()

    _run_flow(name, run_and_stop, ThreadPoolTaskRunner(max_workers=workers.count))


def launch_on_dask(address: str, name: str, body: Callable[[Runner], None]) -> None:
    from distributed import Client
    from prefect_dask.task_runners import DaskTaskRunner

    try:
        with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
            if not client.nthreads():
                print("The cluster has no workers yet. The trials wait for one.", flush=True)
    except (OSError, ValueError) as error:
        raise UserError(f"The Dask scheduler at {address} does not answer ({error}). Check --cluster.") from error
    _run_flow(name, lambda: body(partial(_run_jobs, _trial_task(_run_here))), DaskTaskRunner(address=address))


def _run_flow(name: str, body: Callable[[], None], task_runner: Any) -> None:
    _BODY.set(body)
    with prefect_api():
        try:
            flow(name=FLOW_NAME, task_runner=task_runner)(_experiment)(name)
        finally:
            APILogWorker.drain_all()
            EventsWorker.drain_all()


def _experiment(file: str) -> None:
    _BODY.get()()


def _run_here(job: Job) -> None:
    job.run()


def _trial_task(run: Callable[[Job], None]) -> Task[[Job], None]:
    @task(cache_policy=NO_CACHE, persist_result=False, task_run_name="{job.name}")
    def trial(job: Job) -> None:
        run(job)

    return trial


def _run_jobs(trial: Task[[Job], None], jobs: list[Job]) -> Iterator[tuple[int, str | None]]:
    places = {trial.submit(job): index for index, job in enumerate(jobs)}
    for future in as_completed(list(places)):
        try:
            future.result()
        except Exception as error:
            yield places[future], reason(error)
        else:
            yield places[future], None
