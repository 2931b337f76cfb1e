"""The Prefect flow of `kt experiment`: each trial is a task, in a local process or on a Dask cluster."""

import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from queue import SimpleQueue
from typing import Any

from distributed import Client
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import as_completed
from prefect.task_runners import ThreadPoolTaskRunner
from prefect_dask.task_runners import DaskTaskRunner

from ktflow.errors import UserError
from ktflow.experiments.trial import Runner, Work
from ktflow.flows.server import prefect_api
from ktflow.system.processes import Worker

FLOW_NAME = "ktflow-experiment"
CONNECT_SECONDS = 10
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")

# Prefect sends the flow and its parameters to Dask with every task, so the experiment itself must be neither.
_BODY: ContextVar[Callable[[], None]] = ContextVar("body")
_ONE_AT_A_TIME = threading.Lock()


def launch_locally(count: int | None, name: str, body: Callable[[Runner], None]) -> None:
    """In `count` single-threaded workers or, for None, in one with all threads. A killed worker fails one task."""
    workers = [Worker(ONE_THREAD if count else {}) for _ in range(count or 1)]
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run_in_a_worker(work: Work) -> None:
        worker = idle.get()
        try:
            worker.call(work)
        finally:
            idle.put(worker)

    def run_and_close() -> None:
        try:
            body(partial(_run_tasks, run_in_a_worker))
        finally:
            for worker in workers:
                worker.close()

    _run_flow(name, run_and_close, ThreadPoolTaskRunner(max_workers=len(workers)))


def launch_on_dask(address: str, name: str, body: Callable[[Runner], None]) -> None:
    try:
        with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
            if not client.nthreads():
                print("The cluster has no workers yet. The trials wait for one.", flush=True)
    except (OSError, ValueError) as error:
        raise UserError(f"The Dask scheduler at {address} does not answer ({error}). Check --cluster.") from error
    _run_flow(name, lambda: body(partial(_run_tasks, _run_here)), DaskTaskRunner(address=address))


def _run_flow(name: str, body: Callable[[], None], task_runner: Any) -> None:
    _BODY.set(body)
    with prefect_api():
        flow(name=FLOW_NAME, task_runner=task_runner)(_experiment)(name)


def _experiment(file: str) -> None:
    _BODY.get()()


def _run_here(work: Work) -> None:
    with _ONE_AT_A_TIME:  # training seeds torch's global generator
        work()


def _run_tasks(run: Callable[[Work], None], works: dict[str, Work]) -> Iterator[tuple[str, str | None]]:
    @task(cache_policy=NO_CACHE, persist_result=False, task_run_name="{name}")
    def trial(name: str, work: Work) -> None:
        run(work)

    names = {trial.submit(name, work): name for name, work in works.items()}
    for future in as_completed(list(names)):
        try:
            future.result()
        except Exception as error:
            yield names[future], str(error) or type(error).__name__
        else:
            yield names[future], None
