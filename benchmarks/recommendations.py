"""Prints the table of docs/accuracy.md on recommendations, for workspaces in which `kt run` has finished.

python benchmarks/recommendations.py WORKSPACE... [--model fused] [--side test]
"""

import warnings
from pathlib import Path

import numpy as np
import polars as pl
import typer
from held_out import answers_of, trained_model

from ktflow import Tracer
from ktflow.kt_models.tracer.recommend import ShortListWarning
from ktflow.registry.markdown import table

COUNT, TARGET, STEPS = 5, 0.7, 60


def distance(chosen: pl.DataFrame) -> str:
    return f"{np.median(np.abs(chosen['p'].to_numpy() - TARGET)):.3f}"


def questions_seen(tracer: Tracer, chance: float) -> int:
    """By a new student who follows the top recommendation, and is right with this chance whatever is asked."""
    random, history = np.random.default_rng(0), []
    for _ in range(STEPS):
        for question in tracer.recommend(history)["question"].head(1):
            history.append({"question": question, "correct": int(random.random() < chance)})
    return len({row["question"] for row in history})


def measure(workspace: Path, model: str, side: str) -> dict[str, str]:
    tracer, answers = trained_model(workspace, model), answers_of(workspace, side)
    halves = answers.filter(pl.col("position") <= pl.max("position").over("student") // 2)
    chosen = tracer.recommend(halves, COUNT, TARGET)
    lists = chosen.group_by("student").agg(pl.len(), concepts=pl.col("concept").n_unique())
    return {
        "Median distance from the target": distance(chosen),
        "The same for a new student": distance(tracer.recommend([], COUNT, TARGET)),
        "Students with a full list": f"{(lists['len'] == COUNT).sum() / halves['student'].n_unique():.3f}",
        "Concepts in a list": f"{lists['concepts'].to_numpy().mean():.1f}",
        f"Different questions in {STEPS}, always wrong": str(questions_seen(tracer, 0)),
        "The same, right one time in four": str(questions_seen(tracer, 0.25)),
    }


def main(workspaces: list[Path], model: str = "fused", side: str = "test") -> None:
    warnings.simplefilter("ignore", ShortListWarning)
    results = [measure(workspace, model, side) for workspace in workspaces]
    rows = [[name, *(result[name] for result in results)] for name in results[0]]
    print(table(["", *(workspace.resolve().name for workspace in workspaces)], rows))


if __name__ == "__main__":
    typer.run(main)
