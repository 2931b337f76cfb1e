"""All that is needed to predict. Apart from SHARED, each file or folder here is a model, and exports it as `MODEL`.

A user's model is such a module too: see docs/adding-a-model.md.
"""

import os
import pkgutil
import sys
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ktflow.errors import UserError

if TYPE_CHECKING:
    from ktflow.kt_models.base.model import Model

SHARED = {"base", "evaluation", "features", "layers", "tracer", "training"}
ENTRY_POINTS = "ktflow.models"
MODEL_PATHS = "KT_MODELS"


class ModelCode(NamedTuple):
    module: str
    package: str | None  # that installs it; None for a file in MODEL_PATHS


@cache
def registered_models() -> dict[str, ModelCode]:
    """ktflow's own, those of installed packages, and those in MODEL_PATHS."""
    own = {module.name for module in pkgutil.iter_modules(__path__)} - SHARED
    found = [(name, ModelCode(f"{__name__}.{name}", "ktflow")) for name in own]
    for point in metadata.entry_points(group=ENTRY_POINTS):
        found.append((point.name, ModelCode(point.module, point.dist.name if point.dist else None)))
    paths = [Path(path).expanduser().resolve() for path in os.environ.get(MODEL_PATHS, "").split(os.pathsep) if path]
    os.environ[MODEL_PATHS] = os.pathsep.join(map(str, paths))  # child processes may start in other folders
    found += [(path.stem, ModelCode(_importable(path), None)) for path in paths]
    models: dict[str, ModelCode] = {}
    for name, code in sorted(found, key=lambda entry: entry[0]):
        if models.setdefault(name, code).module != code.module or not name.isidentifier():
            raise UserError(f"Rename the model {name!r} of {code.package or MODEL_PATHS}: it is taken, or not a name.")
    return models


def model_names() -> list[str]:
    return list(registered_models())


def model_class(name: str, stored: ModelCode | None = None) -> "type[Model]":
    """`stored` is where a saved model's code was when it was trained."""
    code = registered_models().get(name, stored)
    if code is None:
        raise UserError(f"There is no model named {name!r}. Choose from: {', '.join(model_names())}.")
    try:
        module = import_module(code.module)
    except ImportError as error:
        fix = f"Install the package {code.package}" if code.package else f"Name its file or folder in {MODEL_PATHS}"
        raise UserError(f"The code of the model {name!r} is missing: {error}. {fix}, with all it imports.") from None
    if not hasattr(module, "MODEL"):
        raise UserError(f"{module.__file__} is no model: it must export its class as MODEL.")
    return module.MODEL


def _importable(path: Path) -> str:
    """The name of the module or package at `path`. Its folder is searched last, so it hides no library."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec = find_spec(path.stem) if path.stem.isidentifier() and path.exists() else None
    if not (spec and spec.origin and Path(spec.origin).resolve() in (path, path / "__init__.py")):
        raise UserError(f"{MODEL_PATHS} names {path}. It must be a Python file or package, named like no other module.")
    return path.stem
