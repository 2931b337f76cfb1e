"""A trial's parameters: the keys of params.yaml, dotted or nested, laid over the defaults."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ktflow.errors import UserError
from ktflow.models import model_class, model_names
from ktflow.tasks.settings import FeatureParams, GraphParams, Runtime, ScreenParams
from ktflow.workspace.validation import build_section, plain

Settings = dict[str, Any]  # key -> value, as a user wrote them
Parameters = dict[str, Any]  # as params.yaml holds them: the shared sections and one model's, all complete

SET_ELSEWHERE = {"seed": "seeds", "split": "folds", "models": "models", "data": "data", "simulate": "data"}


@dataclass(frozen=True)
class SharedParams:
    device: Literal["auto", "cpu", "cuda"] = Runtime.device
    mixed_precision: bool = Runtime.mixed_precision
    features: FeatureParams = field(default_factory=FeatureParams)
    screen: ScreenParams = field(default_factory=ScreenParams)
    graph: GraphParams = field(default_factory=GraphParams)


def complete(model: str, *layers: Settings) -> Parameters:
    """Later layers win. Raises UserError for a mistake in any section, another model's too."""
    written = nested(*layers)
    for key in written.keys() & SET_ELSEWHERE.keys():
        raise UserError(f"An experiment cannot set the parameter {key}. Use its own key `{SET_ELSEWHERE[key]}`.")
    shared = plain(build_section(SharedParams, written, others=model_names()))
    sections = {
        name: build_section(model_class(name).Config, written.get(name), f"{name}.")
        for name in [model, *models_named(written)]
    }
    return shared | {model: plain(sections[model])}


def models_named(settings: Settings) -> list[str]:
    return sorted(nested(settings).keys() & model_names())


def nested(*layers: Settings) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            head, dot, rest = key.partition(".")
            inner = {rest: value} if dot else value
            below = tree[head] if isinstance(tree.get(head), dict) else {}
            tree[head] = nested(below, inner) if isinstance(inner, dict) else inner
    return tree
