"""A Tracer behind MLflow's `predict`: a log in, a `p` for each of its rows out."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.model import PythonModel

from ktflow.errors import UserError
from ktflow.interactions import cells
from ktflow.interactions.frames import as_polars
from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.tracer.tracer import Tracer


class TracerModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.tracer = Tracer.load(context.artifacts["tracer"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        log = pd.DataFrame(model_input)
        try:
            p = predict_rows(self.tracer, as_polars(log))
        except UserError as error:  # MLflow's server shows its callers the message of this kind only
            raise MlflowException.invalid_parameter_value(str(error)) from error
        return pd.DataFrame({"p": p}, index=log.index)


def predict_rows(tracer: Tracer, log: pl.DataFrame) -> Array:
    """An answered row is predicted from the answers before it; one with a blank `correct`, from all of them."""
    for name in ("student", "correct"):
        if name not in log:
            raise UserError(f"The log needs a `{name}` column. It has: {', '.join(log.columns)}.")
    blank = cells.with_values(cells.clean(log, "correct")).is_null()
    history = log.filter(~blank)
    p = np.empty(len(log))
    p[~blank.to_numpy()] = tracer.score(history)["p"].to_numpy()
    if blank.any():
        p[blank.to_numpy()] = tracer.predict(history, log.filter(blank))["p"].to_numpy()
    return p
