"""Binds each stage of dvc.yaml to its function in ktflow.tasks. Each imports only what it needs, to start quickly."""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ktflow.errors import UserError
from ktflow.models import model_class, model_names
from ktflow.nn.curve import CURVE, start_curve
from ktflow.tasks import settings
from ktflow.workspace.disk import remove
from ktflow.workspace.guard import AcceptedLog, read_accepted, refuse_shrunken
from ktflow.workspace.hashes import value_hash
from ktflow.workspace.layout import Layout
from ktflow.workspace.plan import Plan, home, in_experiment, locate_log, make_plan, plan_runtime, read_plan


@dataclass
class Job:
    """One run of one stage."""

    layout: Layout  # with relative paths
    model: str
    outputs: dict[Path, Path] = field(default_factory=dict)  # draft -> its place once the stage has succeeded

    @cached_property
    def plan(self) -> Plan:
        plan = read_plan(self.layout)
        if plan is None or (self.model and self.model not in plan.params["models"]):
            raise UserError(f"{self.layout.plan} is missing or out of date. Use `kt run` or `dvc repro`.")
        return plan

    def draft(self, output: Path) -> Path:
        draft = self.layout.drafts / str(len(self.outputs)) / output.name
        draft.parent.mkdir(parents=True)
        self.outputs[draft] = output
        return draft


def check(job: Job) -> None:
    from ktflow.workspace.create import require_current_format

    require_current_format(job.layout)
    make_plan(job.layout, job.layout.params.read_bytes()).save(job.layout)


def ingest(job: Job) -> None:
    from ktflow.tasks.ingest.options import LogOptions
    from ktflow.tasks.ingest.pipeline import ingest

    table, account_file = job.draft(job.layout.table), job.draft(job.layout.account)
    if job.plan.params["data"]["path"] is None:
        from ktflow.tasks.simulate import write_simulated_log

        log, options = job.layout.drafts / "simulated.parquet", LogOptions()
        write_simulated_log(log, **job.plan.params["simulate"])
        print("data.path is null, so this log is simulated.")
    else:
        log, options = locate_log(job.layout, job.plan.params["data"])
    account = ingest(log, table, options)
    account_file.write_text(account.to_json(), encoding="utf-8")
    print(account.describe())


def guard(job: Job) -> None:
    import polars as pl

    from ktflow.tasks.simulate import is_simulated

    layout, params = job.layout, job.plan.params
    interactions = pl.scan_parquet(layout.table).select(pl.len()).collect().item()
    log = AcceptedLog(params["data"]["path"], interactions, is_simulated(layout.table))
    if layout.accepted.exists():
        refuse_shrunken(log, read_accepted(layout.accepted), **params["guard"])
    job.draft(layout.accepted).write_text(json.dumps(asdict(log)))


def split(job: Job) -> None:
    from ktflow.tasks.split import split_students

    split_students(job.layout.table, job.draft(job.layout.split), settings.SplitParams(**job.plan.params["split"]))


def features(job: Job) -> None:
    from ktflow.tasks.features import build_features

    params = settings.FeatureParams(**job.plan.params["features"])
    build_features(job.layout.table, job.layout.split, job.draft(job.layout.features), params)


def screen(job: Job) -> None:
    from ktflow.tasks.screen import screen_features

    params = settings.ScreenParams(**job.plan.params["screen"])
    screen_features(job.layout.features, job.draft(job.layout.screen), params)


def graph(job: Job) -> None:
    from ktflow.tasks.graph import build_graph

    build_graph(job.layout.features, job.draft(job.layout.graph), settings.GraphParams(**job.plan.params["graph"]))


def pretrain(job: Job) -> None:
    out = job.layout.pretrained(job.model)
    if job.plan.configs[job.model]["pretrain"]:
        from ktflow.tasks.train import pretrain

        _fit(job, pretrain, [], out)
    else:
        start_curve(job.draft(out))


def train(job: Job) -> None:
    from ktflow.tasks.train import train

    _fit(job, train, [job.layout.pretrained(job.model)], job.layout.model(job.model))


def _fit(job: Job, phase: Callable[..., Any], earlier: list[Path], out: Path) -> None:
    from ktflow.nn.config import build_config
    from ktflow.nn.prepared import Prepared
    from ktflow.workspace.lockfile import output_hashes

    layout, plan, name = job.layout, job.plan, job.model
    prepared = [layout.features, layout.screen, layout.graph]
    recorded = output_hashes(layout.lock)
    inputs = [recorded.get(path.as_posix()) for path in prepared + earlier]
    scratch = layout.checkpoints(name) / phase.__name__ / value_hash(plan.fingerprint[phase.__name__][name], inputs)
    scratch.mkdir(parents=True, exist_ok=True)
    for stale in set(scratch.parent.iterdir()) - {scratch}:
        remove(stale)
    config = build_config(model_class(name).Config, plan.configs[name])
    runtime = plan_runtime(plan.params)
    phase(name, config, Prepared(*prepared), *earlier, job.draft(out), runtime, scratch)


def evaluate(job: Job) -> None:
    from ktflow.tasks.evaluate import evaluate

    layout, name = job.layout, job.model
    remove(layout.checkpoints(name))  # only now is the model safe in DVC's cache
    predictions, metrics, plots = (job.draft(out(name)) for out in (layout.predictions, layout.metrics, layout.plots))
    evaluate(layout.model(name), layout.table, layout.split, predictions, metrics, plots)
    shutil.copyfile(layout.model(name) / CURVE, plots / CURVE)


def report(job: Job) -> None:
    from ktflow.tasks.report.inputs import ModelFiles, ReportInputs
    from ktflow.tasks.report.page import write_report

    layout, names = job.layout, job.plan.params["models"]
    metrics = {name: json.loads(layout.metrics(name).read_bytes()) for name in names}
    job.draft(layout.all_metrics).write_text(json.dumps(metrics, indent=2) + "\n")
    models = [ModelFiles(name, layout.model(name), layout.metrics(name), layout.plots(name)) for name in names]
    write_report(
        ReportInputs(layout.table, layout.account, layout.split, layout.screen, models), job.draft(layout.report)
    )
    for dropped in set(model_names()) - set(names):
        for path in layout.files_of(dropped):
            remove(path)


def register(job: Job) -> None:
    from ktflow.tasks.register import FinishedRun, TrainedModel, register
    from ktflow.tasks.register_settings import RegistryParams
    from ktflow.workspace.lockfile import TABLE, output_hashes
    from ktflow.workspace.summary import describe_results

    layout, plan = job.layout, job.plan
    print(describe_results(layout), flush=True)
    run = FinishedRun(
        root=home(layout),
        models={
            name: TrainedModel(layout.model(name), layout.metrics(name), layout.plots(name), plan.code[name])
            for name in plan.params["models"]
        },
        table=layout.table,
        split=layout.split,
        account=layout.account,
        params_file=layout.params,
        lock_file=layout.lock,
        data_hash=output_hashes(layout.lock)[TABLE],
        log_options=plan.log_options,
        simulated=read_accepted(layout.accepted).simulated,
        experiment=in_experiment(),
    )
    print(register(run, RegistryParams(**plan.params["registry"])).describe())


SHARED_STAGES = {
    stage.__name__: stage for stage in (check, ingest, guard, split, features, screen, graph, report, register)
}
MODEL_STAGES = {stage.__name__: stage for stage in (pretrain, train, evaluate)}
