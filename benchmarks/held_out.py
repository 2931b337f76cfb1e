"""A workspace's trained model, with students whom it has not learnt from."""

from pathlib import Path

import polars as pl

from ktflow import Tracer
from ktflow.system.frames import read_parquet
from ktflow.workspace import paths


def trained_model(workspace: Path, model: str) -> Tracer:
    return Tracer.load(workspace / paths.MODEL.format(model=model)).on_tables()


def answers_of(workspace: Path, side: str) -> pl.DataFrame:
    students = read_parquet(workspace / paths.SPLIT).filter(split=side)
    return read_parquet(workspace / paths.TABLE).join(students, on="student", how="semi", maintain_order="left")
