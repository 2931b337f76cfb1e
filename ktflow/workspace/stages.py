"""The pipeline, in running order. dvc.yaml, params.yaml, the Prefect flow and an experiment's trials follow from it."""

import re
from dataclasses import dataclass
from typing import Annotated

from ktflow.interactions.students import FOLDS
from ktflow.kt_models.base.config import Count, Range, Share, Whole
from ktflow.registry.version import DEFAULT_NAME
from ktflow.tasks.ingest.options import LogOptions
from ktflow.workspace import paths
from ktflow.workspace.stage import Stage


@dataclass(frozen=True)
class DataParams(LogOptions):
    path: str | None = None  # absolute, or relative to the workspace; None to simulate a log

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path == "":
            raise ValueError("path is empty. Name a log, or write null to simulate one")


@dataclass(frozen=True)
class SimulateParams:
    students: Count = 600
    seed: Whole = 0


@dataclass(frozen=True)
class GuardParams:
    max_shrink: Share = 0.2  # of the last run's interactions, that the same log may lose


@dataclass(frozen=True)
class SplitParams:
    fold: Annotated[int, Range(0, FOLDS - 1)] = 0  # the fold of students that serves for validation


@dataclass(frozen=True)
class FeatureParams:
    prior_answers: Annotated[float, Range(0.1)] = 5.0  # that a question needs to outweigh its concepts' difficulty
    max_columns: Whole = 32  # context and outcome columns turned into features
    sample_rows: Annotated[int, Range(100)] = 4_000_000  # training interactions that the statistics rest on, at most


@dataclass(frozen=True)
class ScreenParams:
    top_k: Count = 10
    trees: Count = 40
    sample_rows: Annotated[int, Range(100)] = 40_000


@dataclass(frozen=True)
class GraphParams:
    min_share: Share = 0.0  # the least share of a question's answers that a tag must be on to become an edge


@dataclass(frozen=True)
class RegistryParams:
    name: str = DEFAULT_NAME  # of the registered model, and of the MLflow experiment that holds its runs
    auto_promote: bool = False  # promote each new challenger that passes review

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w .-]{0,199}", self.name):
            raise ValueError(f"name must be made of letters, digits, spaces and . _ -, got {self.name!r}")


_RUNTIME = ("seed", "device", "mixed_precision", "processes", "hosts")
_PREPARED = {"features": paths.FEATURES, "screen": paths.SCREEN, "graph": paths.GRAPH}
_LOG = {"table": paths.TABLE, "account": paths.ACCOUNT, "split": paths.SPLIT}
_RESULTS = {"folders": paths.MODEL, "metrics": paths.METRICS, "plots": paths.PLOTS}

STAGES = {
    "check": Stage(
        "ktflow.workspace.plan:check",
        after=(paths.PARAMS,),
        outs={"out": paths.PLAN},
        context=("root",),
        always_runs=True,
        keeps_outs=True,
    ),
    "ingest": Stage(
        "ktflow.tasks.ingest.stage:ingest_log",
        sections={"data": DataParams, "simulate": SimulateParams},
        outs={"table": paths.TABLE, "account": paths.ACCOUNT},
        context=("home",),
    ),
    "guard": Stage(
        "ktflow.tasks.guard:guard",
        sections={"guard": GuardParams},
        keys=("data.path",),
        deps={"table": paths.TABLE},
        untracked={"last_accepted": paths.ACCEPTED},
        outs={"accepted": paths.ACCEPTED},
        keeps_outs=True,
    ),
    "split": Stage(
        "ktflow.tasks.split:split_students",
        sections={"split": SplitParams},
        deps={"table": paths.TABLE},
        after=(paths.ACCEPTED,),
        outs={"out": paths.SPLIT},
    ),
    "features": Stage(
        "ktflow.tasks.features:build_features",
        sections={"features": FeatureParams},
        deps={"table": paths.TABLE, "split": paths.SPLIT},
        outs={"out": paths.FEATURES},
    ),
    "screen": Stage(
        "ktflow.tasks.screen:screen_features",
        sections={"screen": ScreenParams},
        deps={"features": paths.FEATURES},
        outs={"out": paths.SCREEN},
    ),
    "graph": Stage(
        "ktflow.tasks.graph:build_graph",
        sections={"graph": GraphParams},
        deps={"features": paths.FEATURES},
        outs={"out": paths.GRAPH},
    ),
    "pretrain": Stage(
        "ktflow.tasks.pretrain:pretrain_model",
        keys=("{model}.network", "{model}.pretrain", *_RUNTIME),
        deps=_PREPARED,
        outs={"out": paths.PRETRAINED},
        context=("model", "scratch"),
    ),
    "train": Stage(
        "ktflow.tasks.train:train_model",
        keys=("{model}.network", "{model}.pretrain", "{model}.train", *_RUNTIME),
        deps=_PREPARED | {"pretrained": paths.PRETRAINED},
        outs={"out": paths.MODEL},
        context=("model", "scratch", "on_epoch"),
    ),
    "evaluate": Stage(
        "ktflow.tasks.evaluate:evaluate",
        deps={"folder": paths.MODEL, "table": paths.TABLE, "split": paths.SPLIT},
        outs={"predictions": paths.PREDICTIONS, "metrics": paths.METRICS, "plots": paths.PLOTS},
        plots={
            "roc.csv": {"x": "false_positive_rate", "y": "true_positive_rate"},
            "calibration.csv": {"x": "predicted", "y": "observed"},
            "frequency.csv": {"x": "auc", "y": "answers", "template": "bar_horizontal"},
            "curve.csv": {"y": "valid_auc"},
        },
    ),
    "report": Stage(
        "ktflow.tasks.report.stage:write_report",
        deps=_LOG | {"screen": paths.SCREEN} | _RESULTS,
        outs={"out": paths.REPORT, "all_metrics": paths.ALL_METRICS},
    ),
    "register": Stage(
        "ktflow.tasks.register.stage:register",
        sections={"registry": RegistryParams},
        keys=("data",),
        deps={"all_metrics": paths.ALL_METRICS},
        untracked=_LOG | _RESULTS | {"accepted": paths.ACCEPTED, "params_file": paths.PARAMS, "lock_file": paths.LOCK},
        context=("home", "experiment"),
        always_runs=True,  # DVC cannot see the MLflow store
    ),
}
PRODUCERS = {path: name for name, stage in STAGES.items() for path in stage.outs.values()}
