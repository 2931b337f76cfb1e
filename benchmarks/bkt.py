"""Bayesian knowledge tracing with forgetting, as a yardstick for mastery: five parameters a concept."""

import polars as pl
import torch

START = (0.5, 0.1, 0.02, 0.25, 0.15)  # known at first, learn, forget, guess, slip
FITTED_ANSWERS, STEPS = 50, 80


def bkt_mastery(train: pl.DataFrame, test: pl.DataFrame) -> pl.Series:
    """The chance of a right answer after each row of `test`. Rows are `student`, `concept` and `correct`, in order."""
    concepts = pl.Enum(sorted({*train["concept"], *test["concept"]}))
    start = torch.tensor(START).logit()
    logits = start.repeat(len(concepts.categories), 1).requires_grad_()
    optimizer = torch.optim.Adam([logits], lr=0.1)
    steps = _steps(train, concepts)[:FITTED_ANSWERS]
    for _ in range(STEPS):
        optimizer.zero_grad()
        (_filter(logits.sigmoid(), steps)[0] + (logits - start).square().sum() / 2).backward()
        optimizer.step()
    steps = _steps(test, concepts)
    after = _filter(logits.detach().sigmoid(), steps)[1]
    return pl.Series(after[torch.cat([step[0] for step in steps]).argsort()].numpy())


def _steps(rows: pl.DataFrame, concepts: pl.Enum) -> list[torch.Tensor]:
    """For each n: the row, outcome and concept of the nth answers. The longest sequences come first."""
    sequence = ("student", "concept")
    rows = rows.with_row_index().with_columns(n=pl.int_range(pl.len()).over(sequence), size=pl.len().over(sequence))
    columns = pl.col("index", "correct").cast(pl.Int64), pl.col("concept").cast(concepts).to_physical().cast(pl.Int64)
    steps = rows.sort("n", "size", *sequence, descending=[False, True, False, False]).partition_by("n")
    return [torch.tensor(step.select(columns).to_numpy().T) for step in steps]


def _filter(parameters: torch.Tensor, steps: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    known, loss, after = parameters[steps[0][2], 0], torch.zeros(()), []
    for _, correct, concept in steps:
        _, learn, forget, guess, slip = parameters[concept].T
        known = known[: len(concept)]
        if_known, if_not = torch.where(correct == 1, 1 - slip, slip), torch.where(correct == 1, guess, 1 - guess)
        likelihood = known * if_known + (1 - known) * if_not
        known = known * if_known / likelihood
        known = known * (1 - forget) + (1 - known) * learn
        loss = loss - likelihood.log().sum()
        after.append(known * (1 - slip) + (1 - known) * guess)
    return loss, torch.cat(after)
