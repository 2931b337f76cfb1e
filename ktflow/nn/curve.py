"""A learning curve, and its CSV file. Light to import: a model that does not pretrain needs no torch for that stage."""

import csv
from dataclasses import astuple, dataclass, fields
from pathlib import Path

CURVE = "curve.csv"


@dataclass(frozen=True)
class Epoch:
    phase: str
    epoch: int
    train_loss: float
    valid_loss: float
    valid_auc: float  # NaN where the phase does not predict answers, or the validation answers are all alike


def start_curve(folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / CURVE).write_text(",".join(field.name for field in fields(Epoch)) + "\n")


def append_curve(folder: Path, curve: list[Epoch]) -> None:
    with (folder / CURVE).open("a", newline="") as file:
        rows = (["" if value != value else value for value in astuple(epoch)] for epoch in curve)  # NaN is blank
        csv.writer(file, lineterminator="\n").writerows(rows)
