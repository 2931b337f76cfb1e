import polars as pl
import pytest

from ktflow.kt_models import model_names
from ktflow.kt_models.tracer.tracer import Tracer


@pytest.fixture(scope="session", params=model_names())
def tracer(request, run_of_every_model):
    return Tracer.load(run_of_every_model.models[request.param].folder)


@pytest.fixture(scope="session")
def log(run_of_every_model):
    """Three students' first twelve answers, with times and behaviour columns."""
    table = pl.read_parquet(run_of_every_model.table)
    students = table.filter(position=11)["student"].head(3).implode()
    return table.filter(pl.col("student").is_in(students), pl.col("position") < 12)
