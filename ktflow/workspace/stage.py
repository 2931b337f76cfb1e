"""The words in which a stage is declared, and how its function is called."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

Params = dict[str, Any]  # as params.yaml holds them, checked and with every default filled in


@dataclass(frozen=True)
class Stage:
    """A function from files to files. All but `after` and the last three fields become its keyword arguments."""

    function: str  # as `module:name`, so that it is imported only in order to run
    sections: dict[str, type] = field(default_factory=dict)  # of params.yaml, its own: an argument for each field
    keys: tuple[str, ...] = ()  # other parameters, each passed under its last name
    deps: dict[str, str] = field(default_factory=dict)  # argument -> path, as are the next two
    untracked: dict[str, str] = field(default_factory=dict)  # read, but no reason to run again
    outs: dict[str, str] = field(default_factory=dict)
    context: tuple[str, ...] = ()  # what it takes of the values that its caller may offer, such as `model` or `scratch`
    after: tuple[str, ...] = ()  # paths that DVC must bring up to date first
    plots: dict[str, dict[str, str]] = field(default_factory=dict)  # a file of the output `plots` -> DVC's options
    always_runs: bool = False
    keeps_outs: bool = False  # DVC does not delete them before the stage runs

    @property
    def per_model(self) -> bool:
        return any("{model}" in path for path in self.outs.values())

    @property
    def code(self) -> str:
        """The file or folder that holds the stage."""
        return self.function.partition(":")[0].removesuffix(".stage")

    def parameters(self, model: str) -> list[str]:
        """All that it reads of params.yaml."""
        spans_models = not self.per_model and any("{model}" in path for path in self.deps.values())
        return [*self.sections, *(key.format(model=model) for key in self.keys), *["models"] * spans_models]

    def run(self, params: Params, find: Callable[[str, str], Path], out: Path, model: str, **context: Any) -> None:
        """`find(path, model)` gives an input's place. The outputs are written into the folder `out`.

        A stage that is not `per_model` gets a path with `{model}` in it as a dict, with an entry for each model.
        """
        arguments = {key: value for section in self.sections for key, value in params[section].items()}
        arguments |= {key.rpartition(".")[2]: look_up(params, key.format(model=model)) for key in self.keys}
        for name, path in (self.deps | self.untracked).items():
            of_all = "{model}" in path and not self.per_model
            arguments[name] = {one: find(path, one) for one in params["models"]} if of_all else find(path, model)
        arguments |= {name: out / file_name(path, model) for name, path in self.outs.items()}
        offered = context | {"model": model, "recipe": params.get("recipe"), "forgotten": params.get("forgotten", ())}
        arguments |= {name: value for name, value in offered.items() if name in self.context}
        out.mkdir(parents=True)
        resolve_name(self.function)(**arguments)


def look_up(params: Params, key: str) -> Any:
    return reduce(getitem, key.split("."), params)


def file_name(path: str, model: str) -> str:
    return path.format(model=model).rpartition("/")[2]
