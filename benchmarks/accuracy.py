"""Prints the accuracy tables of docs/accuracy.md: every model with default parameters, on test students.

python benchmarks/accuracy.py LOG... [--models fused,dkt] [--work DIR]

With a workspace as --work, it shares trials with `kt experiment`.
"""

from pathlib import Path
from statistics import mean
from tempfile import mkdtemp

import typer
from trials import finished_trial

from ktflow.kt_models.evaluation import SLICES
from ktflow.registry.markdown import figure, table
from ktflow.workspace.params import RunParams

FUSED_SEEDS = (RunParams.seed, 1, 2)


def main(logs: list[Path], models: str = "fused,maskt,deckt,dkt", work: Path | None = None) -> None:
    work, overall, sliced = work or Path(mkdtemp()), [], []
    for log in logs:
        for model in models.split(","):
            seeds = FUSED_SEEDS if model == "fused" else (RunParams.seed,)
            first, *others = (finished_trial(log, model, work, seed).result.measured["test"] for seed in seeds)
            names = [log.name.partition(".")[0], model]
            overall.append(
                [
                    *names,
                    figure(first["auc"]),
                    f"{first['auc_low']:.3f} to {first['auc_high']:.3f}",
                    figure(mean(run["auc"] for run in (first, *others))) if others else "",
                    *(figure(first[key]) for key in ("accuracy", "log_loss", "ece")),
                ]
            )
            sliced.append([*names, *(_with_interval(first, f"auc_{name}") for name in SLICES)])
    print(table(["Log", "Model", "AUC", "95% interval", "Mean of three seeds", "Accuracy", "Log loss", "ECE"], overall))
    print()
    print(table(["Log", "Model", *(name.replace("_", " ").capitalize() for name in SLICES)], sliced))


def _with_interval(metrics: dict[str, float | None], key: str) -> str:
    area, low, high = (metrics[key + suffix] for suffix in ("", "_low", "_high"))
    return "" if area is None else f"{area:.3f} ({low:.2f} to {high:.2f})"


if __name__ == "__main__":
    typer.run(main)
