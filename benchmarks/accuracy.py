"""Prints the accuracy tables of docs/accuracy.md: every model with default parameters, on test students.

python benchmarks/accuracy.py LOG... [--models fused,dkt] [--work DIR]
"""

from pathlib import Path
from statistics import mean
from tempfile import mkdtemp

import typer
from trials import DEFAULT_SEED, Bench, print_header, print_row, read_metrics

from ktflow.tasks.metrics import SLICES

FUSED_SEEDS = (DEFAULT_SEED, 1, 2)


def main(logs: list[Path], models: str = "fused,maskt,deckt,dkt", work: Path | None = None) -> None:
    work, results = work or Path(mkdtemp()), {}
    print_header("Log", "Model", "AUC", "95% interval", "Mean of three seeds", "Accuracy", "Log loss", "ECE")
    for log in logs:
        bench = Bench.of(log, work)
        for name in models.split(","):
            seeds = FUSED_SEEDS if name == "fused" else (DEFAULT_SEED,)
            first, *others = (read_metrics(bench.trial(name, seed), "test") for seed in seeds)
            results[bench.folder.name, name] = first
            print_row(
                bench.folder.name,
                name,
                first["auc"],
                f"{first['auc_low']:.3f} to {first['auc_high']:.3f}",
                mean(run["auc"] for run in (first, *others)) if others else None,
                *(first[key] for key in ("accuracy", "log_loss", "ece")),
            )
    print()
    print_header("Log", "Model", *(name.replace("_", " ").capitalize() for name in SLICES))
    for names, metrics in results.items():
        print_row(*names, *(_with_interval(metrics, f"auc_{name}") for name in SLICES))


def _with_interval(metrics: dict[str, float | None], key: str) -> str | None:
    area, low, high = (metrics[key + suffix] for suffix in ("", "_low", "_high"))
    return None if area is None else f"{area:.3f} ({low:.2f} to {high:.2f})"


if __name__ == "__main__":
    typer.run(main)
