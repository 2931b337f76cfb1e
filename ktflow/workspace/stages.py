"""The pipeline, in running order. dvc.yaml, params.yaml, the Prefect flow and an experiment's trials follow from it."""

import re
from dataclasses import dataclass
from typing import Annotated

from ktflow.interactions.students import FOLDS
from ktflow.kt_models.base.config import Count, Range, Share, Weight, Whole
from ktflow.registry.version import DEFAULT_NAME
from ktflow.tasks.ingest.options import LogOptions
from ktflow.workspace import paths
from ktflow.workspace.stage import Stage


@dataclass(frozen=True)
class DataParams(LogOptions):
    path: str | None = None  # a URL, or a path that counts from the workspace; None to simulate a log

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path == "":
            raise ValueError("path is empty. Name a log, or write null to simulate one")
        if self.path is None and (self.table or self.query):
            raise ValueError("path is null, but a table or a query needs a database. Name it with --data URL")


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
class SnapshotParams:
    """When to train afresh. The first two are shares of the answers at the last full training."""

    max_growth: Weight = 0.5  # that may be added
    max_changed: Share = 0.05  # that may be corrected or deleted
    max_drift: Share = 0.05  # of AUC, that the last model may lose on the new answers


@dataclass(frozen=True)
class UpdateParams:
    epochs: Whole = 2
    learning_rate_share: Share = 0.5  # of the model's own
    rows: Annotated[int, Range(100)] = 300_000  # recent answers to tune on, at most


@dataclass(frozen=True)
class MasteryParams:
    """When a concept counts as mastered."""

    mastered: Share = 0.8  # the least mastery
    least_right: Count = 3  # right answers on it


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
class AnalyseParams:
    sample_rows: Annotated[int, Range(100)] = 2_000_000  # interactions that the estimates rest on, at most


@dataclass(frozen=True)
class RegistryParams:
    name: str = DEFAULT_NAME  # of the registered model, and of the MLflow experiment that holds its runs
    auto_promote: bool = False  # promote each new challenger that passes review

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w .-]{0,199}", self.name):
            raise ValueError(f"name must be made of letters, digits, spaces and . _ -, got {self.name!r}")


_RUNTIME = ("seed", "device", "mixed_precision", "processes", "hosts")
_PREPARED = {"features": paths.FEATURES, "screen": paths.SCREEN, "graph": paths.GRAPH}
_SNAPSHOT = {"table": paths.SNAPSHOT_TABLE, "split": paths.SNAPSHOT_SPLIT}
_LOG = {"table": paths.TABLE, "account": paths.ACCOUNT, "split": paths.SPLIT}
_RESULTS = {"folders": paths.MODEL, "metrics": paths.METRICS, "plots": paths.PLOTS}
_ANALYSIS = {"questions": paths.QUESTIONS, "concepts": paths.CONCEPTS, "curves": paths.CURVES, "groups": paths.GROUPS}
_OUTLOOK = {"forecast": paths.FORECAST, "decision": paths.DECISION, "accepted": paths.ACCEPTED}
_REPORTS = {"report": paths.REPORT, "questions": paths.QUESTIONS, "concepts": paths.CONCEPTS, "groups": paths.GROUPS}
_REPORTS |= {"backtest": paths.BACKTEST, "backtest_chart": paths.BACKTEST_CHART}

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
        outs={"interactions": paths.TABLE, "account": paths.ACCOUNT},
        context=("home", "cache", "forgotten"),
    ),
    "guard": Stage(
        "ktflow.tasks.guard.stage:guard",
        sections={"guard": GuardParams},
        keys=("data",),
        deps={"table": paths.TABLE, "account": paths.ACCOUNT},
        untracked={
            "last_accepted": paths.ACCEPTED,
            "last_table": paths.ACCEPTED_TABLE,
            "last_metrics": paths.ALL_METRICS,
            "updated": paths.UPDATED,
        },
        outs={"accepted": paths.ACCEPTED, "accepted_table": paths.ACCEPTED_TABLE},
        context=("overruled",),
        keeps_outs=True,
    ),
    "split": Stage(
        "ktflow.tasks.split:split_students",
        sections={"split": SplitParams},
        deps={"table": paths.TABLE},
        after=(paths.ACCEPTED,),
        outs={"out": paths.SPLIT},
    ),
    "snapshot": Stage(
        "ktflow.tasks.snapshot:take_snapshot",
        sections={"snapshot": SnapshotParams},
        keys=("models",),
        deps={"table": paths.TABLE, "split": paths.SPLIT, "accepted": paths.ACCEPTED},
        untracked={
            "last_table": paths.SNAPSHOT_TABLE,
            "last_split": paths.SNAPSHOT_SPLIT,
            "last_decision": paths.DECISION,
        },
        outs={"new_table": paths.SNAPSHOT_TABLE, "new_split": paths.SNAPSHOT_SPLIT, "decision": paths.DECISION},
        context=("recipe",),
        keeps_outs=True,
    ),
    "features": Stage(
        "ktflow.tasks.features:build_features",
        sections={"features": FeatureParams},
        deps=_SNAPSHOT,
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
    "update": Stage(
        "ktflow.tasks.update.stage:update_model",
        sections={"update": UpdateParams, "mastery": MasteryParams},
        keys=("features.sample_rows", "graph.min_share", "seed", "device"),
        deps={
            "trained": paths.MODEL,
            "features": paths.FEATURES,
            "table": paths.TABLE,
            "split": paths.SPLIT,
            "snapshot_split": paths.SNAPSHOT_SPLIT,
        },
        outs={"out": paths.UPDATED},
        context=("for_review",),
    ),
    "forecast": Stage(
        "ktflow.workspace.forecast:forecast",
        keys=("update",),
        deps=_SNAPSHOT | {"folders": paths.MODEL},
        outs={"out": paths.FORECAST},
        context=("root",),
    ),
    "analyse": Stage(
        "ktflow.tasks.analyse.stage:analyse",
        sections={"analyse": AnalyseParams},
        keys=("mastery.mastered",),
        deps={"table": paths.TABLE, "split": paths.SPLIT, "predictions": paths.PREDICTIONS},
        outs=_ANALYSIS,
    ),
    "report": Stage(
        "ktflow.tasks.report.stage:write_report",
        deps=_LOG | {"screen": paths.SCREEN, "predictions": paths.PREDICTIONS} | _RESULTS | _OUTLOOK | _ANALYSIS,
        outs={"out": paths.REPORT, "all_metrics": paths.ALL_METRICS},
    ),
    "register": Stage(
        "ktflow.tasks.register.stage:register",
        sections={"registry": RegistryParams},
        keys=("data",),
        deps={"all_metrics": paths.ALL_METRICS, "updated": paths.UPDATED},
        untracked=_LOG | _RESULTS | _OUTLOOK | _REPORTS | {"params_file": paths.PARAMS, "lock_file": paths.LOCK},
        context=("home", "experiment"),
        always_runs=True,  # DVC cannot see the MLflow store
    ),
}
TRAINING = ("features", "screen", "graph", "pretrain", "train")  # the stages that an update skips
# Where nothing is ever updated, as in an experiment's trials, the table and the split stand in for their snapshot.
AFRESH = {paths.SNAPSHOT_TABLE: paths.TABLE, paths.SNAPSHOT_SPLIT: paths.SPLIT}
ADDED_STAGES = ("snapshot", "update", "forecast", "analyse")  # the dvc.yaml of an earlier release lacks them
PRODUCERS = {path: name for name, stage in STAGES.items() for path in stage.outs.values()}
