"""Finds or fetches each data set's log, and ingests it."""

from dataclasses import replace
from pathlib import Path

from ktflow.datasets.benchmarks import BENCHMARKS
from ktflow.datasets.fetch import fetch
from ktflow.errors import UserError
from ktflow.experiments.file import Experiment, within
from ktflow.experiments.trial import Trial
from ktflow.interactions.forgotten import Forgotten
from ktflow.interactions.students import is_simulated
from ktflow.system.files import remove
from ktflow.system.hashes import code_hash, value_hash
from ktflow.tasks.ingest.remote import is_remote
from ktflow.tasks.ingest.sources import locate_log, log_files
from ktflow.workspace.params import complete_params, plain, suggestion
from ktflow.workspace.paths import TABLE
from ktflow.workspace.plan import log_hash
from ktflow.workspace.stage import Params

Benchmarks = tuple[Path | None, str]  # a folder of them, and a mirror to fetch them from without one


def benchmark_log(folder: Path | None, mirror: str, name: str, trials: Path) -> Path:
    """From a folder of NAME.csv.gz files or, without one, a download."""
    if folder:
        if not (log := folder.expanduser().absolute() / f"{name}.csv.gz").is_file():
            raise UserError(f"The folder {folder} has no {log.name}. Check --data, or `kt fetch` it there.")
    elif name not in BENCHMARKS:
        raise UserError(f"There is no benchmark named {name!r}. {suggestion(name, BENCHMARKS)} Or give its `path`.")
    elif not (log := trials / "logs" / code_hash("ktflow.datasets.fetch") / f"{name}.csv.gz").exists():
        fetch(name, log, mirror)
        print(f"Fetched {name}. {BENCHMARKS[name].credit}\nThe publisher's terms apply.", flush=True)
    return log


def ingest_all(
    experiment: Experiment, home: Path, benchmarks: Benchmarks, trials: Path, out: Path, forgotten: Forgotten
) -> dict[str, Trial]:
    """For each data set, under the name that its figures go by, a trial that is made as far as `ingest`.

    All logs are found, and found to be apart from `out`, before one is read. Their paths count from `home`.
    """
    sections = {}
    for name, given in experiment.data.items():
        data = plain(given)
        sections[name] = {"data": data, "simulate": data.pop("simulate")}
        if given.simulate is None:
            data["path"] = given.path or str(benchmark_log(*benchmarks, name, trials))
            log, options = locate_log(home, **data)
            data |= {"path": str(log), "questions": options.questions}
            if isinstance(log, str) or is_remote(log, options):
                continue
            folders = {file.resolve().parent for file in log_files(log, options)}
            if out.resolve().is_relative_to(log.resolve()) or out.resolve() in folders:
                raise UserError(f"The results would be written among the files of the log {log}. Choose another --out.")
    ingested = {}
    for name, own in sections.items():
        with within(f"the data set {name!r}"):
            params = complete_params(own | {"models": list(experiment.models)[:1]})
            trial = ingested_trial(trials, params | {"forgotten": sorted(forgotten.entries)})
        ingested[f"simulated: {name}" if is_simulated(trial.path(TABLE)) else name] = trial
    return ingested


def ingested_trial(trials: Path, params: Params) -> Trial:
    memo = trials / "hashes" / value_hash(params["data"]["path"])
    trial = Trial(trials, params, log_hash(trials, params["data"], memo))
    trial.make("ingest")
    if log_hash(trials, params["data"], memo) != trial.log_hash:
        remove(trial.folder("ingest"))
        raise UserError(f"{params['data']['path']} changed while it was being read. Run again once it is complete.")
    return trial


def on_the_log_of(ingested: Trial, params: Params, fold: int, seed: int) -> Trial:
    log = {name: ingested.params[name] for name in ("data", "simulate", "forgotten") if name in ingested.params}
    return replace(ingested, params=params | log | {"split": {"fold": fold}, "seed": seed})
