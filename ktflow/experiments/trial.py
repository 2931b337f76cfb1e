"""One model with one set of parameters, on one log: the pipeline's stages up to `evaluate`.

DVC runs one pipeline at a time in a workspace, so each stage's outputs go in a folder named after their `output_keys`.
"""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from ktflow.errors import UserError
from ktflow.kt_models.evaluation import TrainedModel
from ktflow.system.files import remove
from ktflow.workspace import paths
from ktflow.workspace.plan import make_plan
from ktflow.workspace.plan_file import output_keys
from ktflow.workspace.stage import Params, file_name
from ktflow.workspace.stages import AFRESH, PRODUCERS, STAGES

COST = "cost.json"
FINISHED, FAILED, NOT_RUN = "finished", "failed", "not run"
SECONDS = ("wall_seconds", "cpu_seconds")

Work = Callable[[], object]  # can be pickled, and leaves its result in the trials' folder
# Starts each named Work, in order. As each ends, yields its name and, if it failed, why.
Runner = Callable[[dict[str, Work]], Iterator[tuple[str, str | None]]]


@dataclass(frozen=True)
class Trial:
    root: Path  # the folder of all trials
    params: Params  # with one model, and an absolute data.path
    log_hash: str

    @property
    def model(self) -> str:
        return self.params["models"][0]

    @cached_property
    def keys(self) -> dict[str, str]:
        """They travel with the trial to its worker."""
        return output_keys(make_plan(self.params, self.log_hash), self.model)

    @property
    def key(self) -> str:
        return self.keys["evaluate"]

    @property
    def finished(self) -> bool:
        return self.folder("evaluate").exists()

    @property
    def failure(self) -> Path:
        """Why it last failed, for the tables only: the next run tries again."""
        return self.root / "failures" / self.key

    @cached_property
    def result(self) -> TrainedModel:
        return TrainedModel(self.model, *map(self.path, (paths.MODEL, paths.METRICS, paths.PLOTS)))

    def folder(self, stage: str) -> Path:
        """It exists only once it is complete."""
        return self.root / stage / self.keys[stage]

    def path(self, output: str, model: str = "") -> Path:
        """The trial's own copy of one of a workspace's outputs."""
        output = AFRESH.get(output, output)
        return self.folder(PRODUCERS[output]) / file_name(output, self.model)

    def seconds(self) -> dict[str, float]:
        """Of the model's own stages, whether or not another trial shares them."""
        costs = [json.loads((self.folder(name) / COST).read_bytes()) for name in ("pretrain", "train", "evaluate")]
        return {name: sum(cost[name] for cost in costs) for name in SECONDS}

    def run(self, last: str = "evaluate") -> None:
        """Makes whatever is missing after `ingest`, which is left to the command that can see the log."""
        if not self.folder("ingest").exists() or Trial(self.root, self.params, self.log_hash).keys != self.keys:
            raise UserError("This worker cannot see the workspace, or has other code than the experiment began with.")
        self.make(last)

    def make(self, stage: str) -> None:
        """Unless it is there already. The stages that it depends on come first."""
        if not self.folder(stage).exists():
            for path in STAGES[stage].deps.values():
                self.make(PRODUCERS[AFRESH.get(path, path)])
            make_once(self.folder(stage), lambda out, scratch: self.run_stage(stage, out, scratch))

    def run_stage(self, stage: str, out: Path, scratch: Path, **context: Any) -> None:
        STAGES[stage].run(self.params, self.path, out, self.model, home=self.root, scratch=scratch, **context)


def make_once(folder: Path, build: Callable[[Path, Path], object]) -> None:
    """Calls `build(out, scratch)`, whose `out` then becomes `folder`. `scratch` outlasts an interruption.

    Of several processes that need the same folder, one builds it and the others wait.
    """
    unfinished = folder.parents[1] / "unfinished" / f"{folder.parent.name}-{folder.name}"
    with FileLock(folder.parents[1] / "locks" / unfinished.name):
        if not folder.exists():
            remove(draft := unfinished / "out")
            wall, cpu = time.perf_counter(), time.process_time()
            build(draft, unfinished / "scratch")
            cost = {"wall_seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
            (draft / COST).write_text(json.dumps(cost))
            folder.parent.mkdir(exist_ok=True)
            draft.rename(folder)
            remove(unfinished)
