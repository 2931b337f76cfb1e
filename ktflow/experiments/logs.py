"""Finds, fetches or simulates a data set's log, and ingests it once."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

from ktflow.errors import UserError
from ktflow.experiments.cache import Cache
from ktflow.experiments.file import DataSet, Experiment, within
from ktflow.tasks.fetch.catalogue import BENCHMARKS, HOST
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.sources import log_files
from ktflow.tasks.simulate import is_simulated, write_simulated_log
from ktflow.workspace.hashes import code_hash, log_hash, value_hash
from ktflow.workspace.schema import SimulateParams
from ktflow.workspace.validation import build_section, plain, suggestion

TABLE = "interactions.parquet"


@dataclass(frozen=True)
class Benchmarks:
    """Where benchmarks come from: a folder of NAME.csv.gz files or, without one, a download."""

    folder: Path | None = None
    mirror: str = HOST

    def require(self, name: str) -> None:
        if self.folder and not (self.folder / f"{name}.csv.gz").is_file():
            raise UserError(f"The folder {self.folder} has no {name}.csv.gz. Check --data, or `kt fetch` it there.")
        if not self.folder and name not in BENCHMARKS:
            raise UserError(f"There is no benchmark named {name!r}. {suggestion(name, BENCHMARKS)} Or give its `path`.")

    def log(self, name: str, cache: Cache) -> Path:
        file = f"{name}.csv.gz"
        if self.folder:
            return self.folder / file

        def fetch(out: Path, _: Path) -> None:
            from ktflow.tasks.fetch.download import fetch

            fetch(name, out / file, self.mirror)
            print(f"Fetched {name}. {BENCHMARKS[name].credit}\nThe publisher's terms apply.", flush=True)

        return cache.make("logs", value_hash(name, code_hash("ktflow.tasks.fetch")), fetch) / file


def ingest_all(experiment: Experiment, benchmarks: Benchmarks, cache: Cache, out: Path) -> dict[str, str]:
    """Each data set's key in the cache, by the name that its figures go under.

    All logs are found, and found to be apart from `out`, before one is read.
    """
    for name, data in experiment.data.items():
        if data.path is None and data.simulate is None:
            benchmarks.require(name)
        elif data.path:
            log = _beside(experiment.file, data.path)
            files = log_files(log, _options(data, experiment.file))
            if out.resolve().is_relative_to(log.resolve()) or out.resolve() in {
                file.resolve().parent for file in files
            }:
                raise UserError(f"The results would be written among the files of the log {log}. Choose another --out.")
    keys = {}
    for name, data in experiment.data.items():
        with within(f"the data set {name!r}"):
            if data.simulate is not None:
                log = _simulated(build_section(SimulateParams, data.simulate), cache)
            else:
                log = _beside(experiment.file, data.path) if data.path else benchmarks.log(name, cache)
            key = ingest_once(log, _options(data, experiment.file), cache)
        simulated = is_simulated(cache.folder("tables", key) / TABLE)
        keys[f"simulated: {name}" if simulated else name] = key
    out.mkdir(parents=True, exist_ok=True)  # fails now, rather than after the trials
    return keys


def ingest_once(log: Path, options: LogOptions, cache: Cache) -> str:
    """Returns the table's key, which follows the log's content and not its folder."""

    def current_key() -> str:
        place = value_hash(log.absolute())
        with cache.lock(f"hash-{place}"):
            content = log_hash(log_files(log, options), log.parent, cache.root / "hashes" / place)
        return value_hash(content, plain(replace(options, questions=None)), code_hash("ktflow.tasks.ingest"))

    def build(out: Path, _: Path) -> None:
        from ktflow.tasks.ingest.pipeline import ingest

        out.mkdir()
        print(ingest(log, out / TABLE, options).describe(), flush=True)
        if current_key() != key:
            raise UserError(f"{log} changed while it was being read. Run again once it is complete.")

    key = current_key()
    cache.make("tables", key, build)
    return key


def _simulated(params: SimulateParams, cache: Cache) -> Path:
    def build(out: Path, _: Path) -> None:
        write_simulated_log(out / "simulated.parquet", params.students, params.seed)

    key = value_hash(plain(params), code_hash("ktflow.tasks.simulate"))
    return cache.make("logs", key, build) / "simulated.parquet"


def _options(data: DataSet, file: Path) -> LogOptions:
    options = LogOptions(**{option.name: getattr(data, option.name) for option in fields(LogOptions)})
    return replace(options, questions=data.questions and str(_beside(file, data.questions)))


def _beside(file: Path, path: str) -> Path:
    return file.parent / Path(path).expanduser()
