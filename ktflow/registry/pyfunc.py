"""A Tracer behind MLflow's `predict`: a log in, a `p` for each of its rows out."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.model import PythonModel

from ktflow.errors import UserError
from ktflow.interactions import cells
from ktflow.interactions.frames import ANSWER_FIELDS, as_polars
from ktflow.interactions.json_columns import json_column
from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.tracer.tracer import Tracer


class TracerModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.tracer = Tracer.load(context.artifacts["tracer"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        if isinstance(model_input, dict):  # MLflow stacks a column of equally long lists into a matrix
            model_input = {name: _plain(column) for name, column in model_input.items()}
        log = pd.DataFrame(model_input)
        try:
            p = predict_rows(self.tracer, _read(log, self.tracer))
        except UserError as error:  # MLflow's server shows its callers the message of this kind only
            raise MlflowException.invalid_parameter_value(str(error)) from error
        return pd.DataFrame({"p": p}, index=log.index)


def _read(log: pd.DataFrame, tracer: Tracer) -> pl.DataFrame:
    """Only the columns that the model can use, so the others may hold anything."""
    log = log.reset_index([name for name in log.index.names if name is not None and name not in log])
    for needed in (["student"], ["correct"], ["question", "concepts"]):
        if not log.columns.isin(needed).any():
            raise UserError(f"The log needs a `{needed[0]}` column. It has: {', '.join(map(str, log.columns))}.")
    log = log.loc[:, log.columns.isin([*ANSWER_FIELDS, *tracer.reading.extras])]
    if log.columns.has_duplicates:
        raise UserError(f"The log has two columns named `{log.columns[log.columns.duplicated()][0]}`. Drop one.")
    return pl.DataFrame([_column(name, column) for name, column in log.items()])


def _column(name: str, column: pd.Series) -> pl.Series:
    """pandas keeps mixed values as objects, and makes floats of whole numbers that have a gap among them."""
    if column.dtype != object and column.dtype.kind != "f":
        return as_polars(column.to_frame()).to_series()
    return json_column(name, list(map(_plain, column.astype(object).where(column.notna(), None))))


def _plain(value: Any) -> Any:
    """In a request with `inputs`, even a single value comes as an array."""
    return value.tolist() if isinstance(value, np.ndarray) and value.dtype.kind not in "mM" else value


def predict_rows(tracer: Tracer, log: pl.DataFrame) -> Array:
    """An answered row is predicted from the answers before it; one with a blank `correct`, from all of them."""
    blank = cells.with_values(cells.clean(log, "correct")).is_null()
    history = log.filter(~blank)
    p = np.empty(len(log))
    p[~blank.to_numpy()] = tracer.score(history)["p"].to_numpy()
    if blank.any():
        p[blank.to_numpy()] = tracer.predict(history, log.filter(blank))["p"].to_numpy()
    return p
