"""A trial's parameters: the keys of params.yaml, dotted or nested, laid over the defaults."""

from typing import Any

from ktflow.errors import UserError
from ktflow.kt_models import model_names
from ktflow.workspace.params import complete_params
from ktflow.workspace.stage import Params

Settings = dict[str, Any]  # key -> value, as a user wrote them

SET_ELSEWHERE = {"seed": "seeds", "split": "folds", "models": "models", "data": "data", "simulate": "data"}
NOT_FOR_TRIALS = ("guard", "registry", "processes", "hosts")


def complete(model: str, *layers: Settings) -> Params:
    """Later layers win."""
    written = nested(*layers)
    for key in written.keys() & {*SET_ELSEWHERE, *NOT_FOR_TRIALS}:
        advice = f" Use its own key `{SET_ELSEWHERE[key]}`." if key in SET_ELSEWHERE else ""
        raise UserError(f"An experiment cannot set the parameter {key}.{advice}")
    return complete_params(written | {"models": [model]})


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
