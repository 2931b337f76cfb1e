"""One model with one set of parameters, on one fold of one log, with one seed: the pipeline's stages, each cached."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ktflow.errors import UserError
from ktflow.experiments.cache import COST, Cache
from ktflow.experiments.logs import TABLE, ingest_once
from ktflow.experiments.parameters import Parameters, complete
from ktflow.models import model_class
from ktflow.nn.config import build_config
from ktflow.nn.prepared import Prepared
from ktflow.tasks import settings
from ktflow.tasks.evaluate import evaluate
from ktflow.tasks.features import build_features
from ktflow.tasks.graph import build_graph
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.split import split_students
from ktflow.tasks.train import Watcher, pretrain, train
from ktflow.workspace.hashes import code_hash, value_hash

SPLIT, METRICS, PREDICTIONS = "split.parquet", "metrics.json", "predictions.parquet"
SECONDS = ("wall_seconds", "cpu_seconds")


@dataclass(frozen=True)
class Trial:
    cache: Cache
    table_key: str
    model: str
    params: Parameters
    fold: int = settings.SplitParams.fold
    seed: int = settings.Runtime.seed

    @cached_property
    def keys(self) -> dict[str, str]:
        """Of each stage, from those before it. They travel with the trial to its worker."""
        return self._keys()

    @property
    def key(self) -> str:
        return self.keys["evaluate"]

    @property
    def table(self) -> Path:
        return self.cache.folder("tables", self.table_key) / TABLE

    @property
    def split(self) -> Path:
        return self.output("split") / SPLIT

    @property
    def finished(self) -> bool:
        return self.output("evaluate").exists()

    def output(self, stage: str) -> Path:
        return self.cache.folder(stage, self.keys[stage])

    def metrics(self) -> dict[str, dict[str, Any]]:
        """Side -> name -> value."""
        return json.loads((self.output("evaluate") / METRICS).read_bytes())

    def seconds(self) -> dict[str, float]:
        """Of pretraining, whether or not it was shared, training and evaluation."""
        costs = [json.loads((self.output(stage) / COST).read_bytes()) for stage in ("pretrain", "train", "evaluate")]
        return {name: sum(cost[name] for cost in costs) for name in SECONDS}

    def run(self) -> "Trial":
        """Makes whatever the cache lacks."""
        self.prepare()
        self._make("train", self.train)
        self._make("evaluate", self._evaluate)
        return self

    def prepare(self) -> None:
        """The stages before `train`."""
        if not self.table.exists() or self._keys() != self.keys:
            raise UserError(
                "This worker cannot see the workspace, or has other code than `kt experiment` started with."
            )
        features = self.output("features")
        self._make("split", self._split)
        self._make("features", self._features)
        self._make("screen", self._screen)
        self._make("graph", lambda out, _: build_graph(features, out, settings.GraphParams(**self.params["graph"])))
        self._make("pretrain", lambda out, scratch: pretrain(*self._inputs(), out, self._runtime(), scratch))

    def train(self, out: Path, scratch: Path, on_epoch: Watcher = None) -> None:
        train(*self._inputs(), self.output("pretrain"), out, self._runtime(), scratch, on_epoch)

    def _split(self, out: Path, _: Path) -> None:
        out.mkdir()
        split_students(self.table, out / SPLIT, settings.SplitParams(self.fold))

    def _features(self, out: Path, _: Path) -> None:
        build_features(self.table, self.split, out, settings.FeatureParams(**self.params["features"]))

    def _screen(self, out: Path, _: Path) -> None:
        from ktflow.tasks.screen import screen_features  # scikit-learn takes seconds to import

        screen_features(self.output("features"), out, settings.ScreenParams(**self.params["screen"]))

    def _evaluate(self, out: Path, _: Path) -> None:
        out.mkdir()
        evaluate(self.output("train"), self.table, self.split, out / PREDICTIONS, out / METRICS, out / "plots")

    def _make(self, stage: str, build: Callable[[Path, Path], object]) -> None:
        self.cache.make(stage, self.keys[stage], build)

    def _inputs(self) -> tuple[str, Any, Prepared]:
        config = build_config(model_class(self.model).Config, self.params[self.model])
        return self.model, config, Prepared(*map(self.output, ("features", "screen", "graph")))

    def _runtime(self) -> settings.Runtime:
        return settings.Runtime(self.seed, self.params["device"], mixed_precision=self.params["mixed_precision"])

    def _keys(self) -> dict[str, str]:
        params, config, model = self.params, self.params[self.model], f"ktflow.models.{self.model}"
        split = value_hash(self.table_key, self.fold, _code("ktflow.tasks.split"))
        features = value_hash(split, params["features"], _code("ktflow.tasks.features"))
        screen = value_hash(features, params["screen"], _code("ktflow.tasks.screen"))
        graph = value_hash(features, params["graph"], _code("ktflow.tasks.graph"))
        network = self.model, config["network"], self._runtime(), _code("ktflow.tasks.train", model)
        pretrained = value_hash(screen, graph, network, config["pretrain"])
        trained = value_hash(pretrained, config["train"])
        return {
            "split": split,
            "features": features,
            "screen": screen,
            "graph": graph,
            "pretrain": pretrained,
            "train": trained,
            "evaluate": value_hash(trained, _code("ktflow.tasks.evaluate", model)),
        }


def default_trial(log: Path, model: str, workspace: Path, seed: int = settings.Runtime.seed) -> Trial:
    """For scripts. It is the same trial as an experiment's with default parameters, in the same cache."""
    kept = Cache.of(workspace)
    return Trial(kept, ingest_once(log, LogOptions(), kept), model, complete(model), seed=seed)


_code = cache(code_hash)
