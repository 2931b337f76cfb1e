"""Runs the trials that a grid still lacks, and tracks them all."""

from dataclasses import dataclass, field

from ktflow.errors import UserError
from ktflow.experiments.grid import Row
from ktflow.experiments.jobs import Job, Runner
from ktflow.experiments.results import note_failure
from ktflow.experiments.tracking import Record, Tracker
from ktflow.experiments.trial import METRICS, Trial
from ktflow.registry.markdown import figure
from ktflow.tasks.register_run import TrainedModel
from ktflow.tasks.register_version import series


@dataclass
class GridRun:
    ordered: list[tuple[Row, Trial]]
    tracker: Tracker
    untracked: list[UserError] = field(default_factory=list)  # a store that goes down must not stop the training

    def track_finished(self) -> None:
        for row, trial in self.ordered:
            if trial.finished:
                self._track(row, trial, None)

    def run(self, pending: list[tuple[Row, Trial]], runner: Runner) -> None:
        jobs = [Job(row.label(trial), trial.run) for row, trial in pending]
        for count, (index, failure) in enumerate(runner(jobs), start=1):
            row, trial = pending[index]
            if failure:
                note_failure(trial, failure)
            outcome = f"FAILED. {failure}" if failure else _describe(trial)
            print(f"[{count}/{len(jobs)}] {jobs[index].name}: {outcome}", flush=True)
            self._track(row, trial, failure)

    def _track(self, row: Row, trial: Trial, failure: str | None) -> None:
        points = {}
        if not failure:
            scores = trial.output("evaluate")
            points = series(TrainedModel(trial.output("train"), scores / METRICS, scores / "plots", ""))
            points |= {name: [(0, value)] for name, value in trial.seconds().items()}
        tags = {"data": row.data, "variant": row.variant}
        try:
            self.tracker.log(Record(trial.key, row.label(trial), trial, tags, points, failure))
        except UserError as error:
            self.untracked.append(error)


def _describe(trial: Trial) -> str:
    return f"validation AUC {figure(trial.metrics()['valid']['auc'])}, {trial.seconds()['wall_seconds']:.0f} s"
