"""The models. Each file or folder here is one, under its own name, and exports its class as `MODEL`."""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

from ktflow.errors import UserError

if TYPE_CHECKING:
    from ktflow.nn.model import Model


def model_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def model_class(name: str) -> "type[Model]":
    if name not in model_names():
        raise UserError(f"There is no model named {name!r}. Choose from: {', '.join(model_names())}.")
    return import_module(f"{__name__}.{name}").MODEL
