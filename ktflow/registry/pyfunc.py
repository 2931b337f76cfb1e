"""A Tracer behind MLflow's `predict`: a log in, a `p` for each of its rows out."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import PythonModel

from ktflow.errors import UserError
from ktflow.nn.sequences import Array
from ktflow.tracer.frames import as_polars, read_queries
from ktflow.tracer.tracer import Tracer


class TracerModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.tracer = Tracer.load(context.artifacts["tracer"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        log = pd.DataFrame(model_input)
        try:
            p = predict_rows(self.tracer, as_polars(log.apply(_without_empty_text)))
        except UserError as error:  # MLflow's server shows its callers the message of this kind only
            raise MlflowException.invalid_parameter_value(str(error)) from error
        return pd.DataFrame({"p": p}, index=log.index)


def _without_empty_text(column: pd.Series) -> pd.Series:
    """A blank among numbers may come as "", which no typed column can hold."""
    if column.dtype != object:
        return column
    return column.mask([isinstance(cell, str) and not cell for cell in column], None)


def predict_rows(tracer: Tracer, log: pl.DataFrame) -> Array:
    """An answered row is predicted from the answers before it; one with a blank `correct`, from all of them."""
    for name in ("student", "correct"):
        if name not in log:
            raise UserError(f"The log needs a `{name}` column. It has: {', '.join(log.columns)}.")
    blank = log["correct"].cast(pl.String).str.strip_chars().fill_null("") == ""
    history, interaction = _merge_rows_of_one_answer(log.filter(~blank))
    p = np.empty(len(log))
    p[~blank.to_numpy()] = tracer.score(history)["p"].to_numpy()[interaction]
    if blank.any():
        p[blank.to_numpy()] = tracer.predict(history, log.filter(blank))["p"].to_numpy()
    return p


def _merge_rows_of_one_answer(log: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
    """A log may have a row a concept, and the second must not be predicted from the first.

    Returns the interactions, and which of them each row became.
    """
    if "order" not in log or "question" not in log:
        return log, np.arange(len(log))
    first = (
        pl.when(pl.col("order").is_null()).then("index").otherwise(pl.min("index").over("student", "question", "order"))
    )
    rows = read_queries(log, [], "log").with_columns(log["order"]).with_row_index().with_columns(first=first)
    merged = rows.group_by("first", maintain_order=True).agg(pl.col("concepts").explode().drop_nulls().unique())
    interactions = log[merged["first"]].with_columns(merged["concepts"])
    return interactions, np.searchsorted(merged["first"].to_numpy(), rows["first"].to_numpy())
